#include "formats/folder_config.h"

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "formats/family.h"
#include "formats/folder_layers.h"
#include "formats/limits.h"
#include "formats/tower.h"

namespace triga {
namespace {

const Family& read_family(const JsonSection& file, std::span<const std::string> architectures) {
  // The outer type comes first: a model that wraps a known decoder may feed it in ways of its own.
  std::optional<std::string_view> type = file.string("model_type");
  if (!type) type = file.section("text_config").string("model_type");
  if (!type) fail(ErrorKind::kInvalidFile, "{} has no model_type to name the architecture", file.file());
  if (const Wrapper* wrapper = find_wrapper(*type); wrapper != nullptr && !wrapper->text_type.empty())
    type = file.section("text_config").string("model_type").value_or(wrapper->text_type);
  return family_of_model_type(file.file(), *type, architectures);
}

void refuse_other_attention(const JsonSection& config) {
  if (config.boolean("is_causal") == false || config.boolean("use_bidirectional_attention") == true) {
    fail(
        ErrorKind::kUnsupported,
        "{}: is_causal or use_bidirectional_attention asks for attention both ways; Triga runs causal models",
        config.file());
  }
  for (const std::string_view key : {"per_layer_config", "attention_chunk_size"}) {
    if (config.has(key)) fail(ErrorKind::kUnsupported, "{}: Triga does not support {}", config.file(), key);
  }
}

void add_eos_tokens(const JsonSection& section, ModelConfig& model) {
  const std::vector<int64_t> ids = section.integers("eos_token_id");
  if (ids.size() > kMaxEosTokens) {
    fail(ErrorKind::kLimitExceeded, "{}: eos_token_id lists {} tokens, more than the limit of {}",
         section.file(), ids.size(), kMaxEosTokens);
  }
  for (const int64_t id : ids) {
    const bool can_be_generated = id >= 0 && static_cast<size_t>(id) < model.vocab_size;
    if (can_be_generated && std::ranges::count(model.eos_token_ids, id) == 0) {
      model.eos_token_ids.push_back(static_cast<TokenId>(id));
    }
  }
}

}  // namespace

FolderConfig read_folder_config(const JsonSection& file, std::span<const std::string> architectures) {
  const Family& family = read_family(file, architectures);
  const JsonSection config = file.overlaid_with("text_config");
  std::optional<QuantizationConfig> quantization = read_quantization(config);
  refuse_other_attention(config);
  if (config.section("auto_map").has("AutoModelForCausalLM")) {
    log_warning("{}: auto_map names the model's own Python code; Triga runs it as a plain {} model",
                file.file(), family.model_type);
  }

  const ConfigDefaults& defaults = family.defaults;
  FolderConfig out;
  ModelConfig& model = out.model;
  model.architecture = family.model_type;
  model.vocab_size = config.size("vocab_size", kMaxVocabSize).value_or(defaults.vocab_size);
  model.hidden_size = config.size("hidden_size", kMaxHiddenSize).value_or(defaults.hidden_size);
  model.norm_epsilon =
      static_cast<float>(config.number("rms_norm_eps", kEpsilonRange).value_or(defaults.norm_epsilon));
  model.activation = config.string("hidden_act").value_or(defaults.activation);

  // A wrapper ties its head by its own key, whatever its text model's says.
  out.tied_embeddings = config.boolean("tie_word_embeddings").value_or(defaults.tied_embeddings) ||
                        file.boolean("tie_word_embeddings") == true;
  out.qkv_bias = out.output_bias = config.boolean("attention_bias").value_or(false);
  out.mlp_bias = config.boolean("mlp_bias").value_or(false);
  out.skipped_modules = family.skipped_modules;
  out.weight_file = file.string("transformers_weights").value_or("");
  out.quantization = std::move(quantization);

  const FolderLayers layers(config, family, model.hidden_size);
  family.read_folder(config, layers, out);
  check_layers(file.file(), model);
  if (model.context_length == 0) model.context_length = extended_context(layers.context(), model.layers);
  add_eos_tokens(file, model);
  add_eos_tokens(file.section("text_config"), model);
  return out;
}

void read_generation_config(const JsonSection& file, ModelConfig& model) {
  add_eos_tokens(file, model);
  StatedSampling stated{
      .temperature = file.number("temperature"),
      .top_k = file.number("top_k"),
      .top_p = file.number("top_p"),
      .min_p = file.number("min_p"),
      .repetition_penalty = file.number("repetition_penalty"),
  };
  if (const std::optional<bool> samples = file.boolean("do_sample")) {
    stated.temperature = *samples ? stated.temperature.value_or(1) : 0;
  }
  model.sampling = sampling_defaults(file.file(), stated);
}

}  // namespace triga
