#include "formats/gguf_config.h"

#include <algorithm>
#include <string>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "formats/config_rules.h"
#include "formats/gguf_keys.h"
#include "formats/limits.h"

namespace triga {
namespace {

using Scaling = RopeConfig::Scaling;

// Reads YaRN's keys whatever the scaling, so that stray ones are not refused.
RopeConfig with_yarn(RopeConfig rope, GgufKeys& keys, size_t context) {
  rope.scaling = Scaling::kYarn;
  rope.original_context =
      keys.optional_size("rope.scaling.original_context_length", kMaxContextLength).value_or(context);
  rope.beta_fast = keys.number("rope.scaling.yarn_beta_fast", kRopeTuningRange).value_or(rope.beta_fast);
  rope.beta_slow = keys.number("rope.scaling.yarn_beta_slow", kRopeTuningRange).value_or(rope.beta_slow);
  rope.truncate = keys.boolean("rope.scaling.yarn_truncate").value_or(rope.truncate);
  keys.expect("rope.scaling.yarn_ext_factor", 1);

  // The converter puts two of config.json's keys here: attention_factor, which replaces YaRN's own and so is
  // at least 1, and attn_factor, which scales it down and which transformers and llama.cpp both ignore.
  const double own = yarn_attention_factor(rope.factor);
  const double stated = keys.number("rope.scaling.yarn_attn_factor", kRopeTuningRange).value_or(own);
  if (stated < 1)
    log_warning("{}: ignoring rope.scaling.yarn_attn_factor of {}, as llama.cpp does", keys.file(), stated);
  rope.attention_factor *= stated < 1 ? own : stated;
  return rope;
}

size_t read_rotary_dim(GgufKeys& keys, const RopeRules& rules, size_t head_dim) {
  if (rules.rotary_share) return keys.optional_size("rope.dimension_count", head_dim).value_or(head_dim);
  keys.expect("rope.dimension_count", static_cast<double>(head_dim));
  return head_dim;
}

RopeConfig read_gguf_rope(GgufKeys& keys, const RopeRules& rules, size_t head_dim, size_t context) {
  const std::string_view type = keys.string("rope.scaling.type").value_or("linear");
  if (type != "none" && type != "linear" && type != "yarn") {
    fail(ErrorKind::kUnsupported,
         "{}: the RoPE type {} is not one that Triga runs. From a GGUF it runs: none, linear, yarn.",
         keys.file(), quote(type));
  }
  if (rules.has_axes) keys.ignore("rope.dimension_sections");
  const double older_factor = keys.number("rope.scale_linear", kRopeFactorRange).value_or(1);
  const double factor = keys.number("rope.scaling.factor", kRopeFactorRange).value_or(older_factor);

  RopeConfig rope{
      .theta = keys.number("rope.freq_base", kThetaRange).value_or(10000),
      .rotary_dim = read_rotary_dim(keys, rules, head_dim),
      .interleaved = rules.gguf_interleaves,
      .factor = type == "none" ? 1 : factor,
      .attention_factor = keys.number("rope.scaling.attn_factor", kRopeTuningRange).value_or(1),
  };
  if (rope.factor != 1) rope.scaling = Scaling::kLinear;
  RopeConfig yarn = with_yarn(rope, keys, context);
  return type == "yarn" ? yarn : rope;
}

// As Llama's, for the family to amend.
std::vector<LayerConfig> read_layers(GgufKeys& keys, const Family& family, size_t hidden_size,
                                     size_t context) {
  const auto required_sizes = [&](std::string_view key, size_t limit) {
    return keys.required(key, keys.block_sizes(key, limit));
  };
  const std::vector<size_t> widths = required_sizes("feed_forward_length", kMaxIntermediateSize);
  const std::vector<size_t> heads = required_sizes("attention.head_count", kMaxHeads);
  const std::vector<size_t> kv_heads = keys.block_sizes("attention.head_count_kv", kMaxHeads).value_or(heads);
  const auto first_heads = std::ranges::find_if(heads, [](size_t count) { return count != 0; });
  const size_t head_dim = keys.optional_size("attention.key_length", kMaxHeadDim)
                              .value_or(first_heads == heads.end() ? 0 : hidden_size / *first_heads);
  keys.expect("attention.value_length", static_cast<double>(head_dim));
  const RopeConfig rope = read_gguf_rope(keys, family.rope, head_dim, context);

  const size_t count =
      keys.blocks() - keys.optional_size("nextn_predict_layers", keys.blocks() - 1).value_or(0);
  std::vector<LayerConfig> layers;
  layers.reserve(count);
  for (size_t i = 0; i < count; ++i) {
    layers.push_back({.heads = heads[i],
                      .kv_heads = kv_heads[i],
                      .head_dim = head_dim,
                      .rope = rope,
                      .intermediate_size = widths[i]});
  }
  return layers;
}

// Where a family does not read the key, nothing says which layers the window is for.
void refuse_unplaced_window(GgufKeys& keys, size_t context) {
  constexpr std::string_view kKey = "attention.sliding_window";
  if (!keys.was_used(kKey) && keys.optional_size(kKey, kMaxContextLength).value_or(context) < context)
    keys.expect(kKey, 0);
}

std::optional<Pooling> read_pooling(GgufKeys& keys) {
  const double type = keys.number("pooling_type").value_or(0);
  if (type <= 0) return std::nullopt;  // llama.cpp's "none" and "unspecified"
  if (type == 1) return Pooling::kMean;
  if (type == 2) return Pooling::kFirst;
  if (type == 3) return Pooling::kLast;
  fail(ErrorKind::kUnsupported, "{}: pooling_type is {}; Triga has 1 (mean), 2 (first) and 3 (last)",
       keys.file(), type);
}

SamplingDefaults read_sampling(const GgufFile& file) {
  const StatedSampling stated{
      .temperature = file.number("general.sampling.temp"),
      .top_k = file.number("general.sampling.top_k"),
      .top_p = file.number("general.sampling.top_p"),
      .min_p = file.number("general.sampling.min_p"),
      .repetition_penalty = file.number("general.sampling.penalty_repeat"),
  };
  return sampling_defaults(file.name(), stated);
}

}  // namespace

GgufConfig read_gguf_config(const GgufFile& file, const Family& family) {
  GgufKeys keys(file, family.gguf_architecture);
  if (keys.boolean("attention.causal") == false) {
    fail(ErrorKind::kUnsupported, "{}: attention.causal is false; Triga runs causal models", file.name());
  }
  constexpr std::string_view kEpsilon = "attention.layer_norm_rms_epsilon";
  const double epsilon = keys.required(kEpsilon, keys.number(kEpsilon));
  ModelConfig model{
      .architecture = std::string(family.model_type),
      .hidden_size = keys.size("embedding_length", kMaxHiddenSize),
      .norm_epsilon = static_cast<float>(checked_number(file.name(), kEpsilon, epsilon, kEpsilonRange)),
      .activation = std::string(keys.string("hidden_activation").value_or(family.defaults.activation)),
      .pooling = read_pooling(keys),
      .sampling = read_sampling(file),
  };
  const size_t context = keys.size("context_length", kMaxContextLength);
  model.layers = read_layers(keys, family, model.hidden_size, context);
  model.context_length = extended_context(context, model.layers);
  if (family.read_gguf != nullptr) family.read_gguf(keys, model);
  check_layers(file.name(), model);
  refuse_unplaced_window(keys, context);
  keys.refuse_unused();
  return {std::move(model), keys.blocks()};
}

}  // namespace triga
