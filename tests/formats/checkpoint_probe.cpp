// Prints a checkpoint as JSON, for the Python tests. On an Error it prints the message and exits with 1.
//   checkpoint_probe PATH [WEIGHT_FILE]
#include <iostream>

#include <nlohmann/json.hpp>

#include "base/grouped.h"
#include "base/json.h"
#include "formats/checkpoint.h"
#include "rope_json.h"
#include "triga/log.h"

namespace triga {
namespace {

// What the layer lacks is left out.
Json to_json(const LayerConfig& layer) {
  Json json = {{"intermediate_size", layer.intermediate_size}};
  if (layer.mixer == Mixer::kAttention) {
    json.update({{"heads", layer.heads},
                 {"kv_heads", layer.kv_heads},
                 {"head_dim", layer.head_dim},
                 {"window", layer.window},
                 {"rope", rope_json(layer.rope)}});
  } else {
    json["conv_taps"] = layer.conv_taps;
  }
  if (layer.attention_scale) json["attention_scale"] = *layer.attention_scale;
  if (const DeltaRuleConfig& rule = layer.delta_rule; layer.mixer == Mixer::kDeltaRule)
    json["delta_rule"] = {rule.key_heads, rule.value_heads, rule.key_dim, rule.value_dim};
  if (layer.experts)
    json["experts"] = {layer.experts->count, layer.experts->chosen, layer.experts->renormalise};
  return json;
}

Json to_json(const SamplingDefaults& sampling) {
  Json json = Json::object();
  if (sampling.temperature) json["temperature"] = *sampling.temperature;
  if (sampling.top_k) json["top_k"] = *sampling.top_k;
  if (sampling.top_p) json["top_p"] = *sampling.top_p;
  if (sampling.min_p) json["min_p"] = *sampling.min_p;
  if (sampling.repetition_penalty) json["repetition_penalty"] = *sampling.repetition_penalty;
  return json;
}

// Values are left out of tensors that would print megabytes.
Json to_json(const Tensor& tensor) {
  Json json = {{"name", tensor.name}, {"dtype", name(tensor.dtype)}, {"shape", tensor.shape}};
  if (tensor.grouped) json["grouping"] = describe(tensor.grouped->grouping());
  if (tensor.bytes.size() <= 16 * kKiB) json["values"] = tensor.to_floats();
  return json;
}

Json to_json(const Checkpoint& checkpoint) {
  const ModelConfig& config = checkpoint.config;
  Json json = {{"architecture", config.architecture},   {"vocab_size", config.vocab_size},
               {"hidden_size", config.hidden_size},     {"context_length", config.context_length},
               {"norm_epsilon", config.norm_epsilon},   {"activation", config.activation},
               {"eos_token_ids", config.eos_token_ids}, {"sampling", to_json(config.sampling)}};
  json["long_context_length"] = config.long_context_length;
  for (const LayerConfig& layer : config.layers) json["layers"].push_back(to_json(layer));
  for (const auto& [key, tensor] : checkpoint.tensors) json["tensors"][key] = to_json(tensor);
  return json;
}

}  // namespace
}  // namespace triga

int main(int argc, char** argv) {
  using namespace triga;
  if (argc < 2) return 2;
  std::vector<std::string> warnings;
  set_log_sink([&](LogLevel, std::string_view message) { warnings.emplace_back(message); },
               LogLevel::kWarning);
  try {
    Json json = to_json(open_checkpoint(argv[1], {.weight_file = argc > 2 ? argv[2] : ""}));
    json["warnings"] = warnings;
    std::cout << dump_json(json) << '\n';
    return 0;
  } catch (const Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
