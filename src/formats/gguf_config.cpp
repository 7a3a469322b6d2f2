#include "formats/gguf_config.h"

#include <algorithm>
#include <array>
#include <set>
#include <string>

#include "base/error.h"
#include "base/log.h"
#include "formats/config_rules.h"
#include "formats/limits.h"

namespace triga {
namespace {

using Scaling = RopeConfig::Scaling;

// Converters write these, and they change no logit of the families that are read here.
constexpr auto kIdleKeys = std::to_array<std::string_view>({
    "vocab_size",
    "tensor_data_layout",
    "use_parallel_residual",
    "attention.layer_norm_epsilon",
    "rope.scaling.finetuned",
});

// Features that are off when their key is 0.
constexpr auto kIdleAtZeroKeys = std::to_array<std::string_view>({
    "expert_count",
    "expert_used_count",
    "expert_group_count",
    "expert_group_used_count",
    "attention.clamp_kqv",
    "attention.max_alibi_bias",
    "rope.scaling.yarn_log_multiplier",
});

// The keys under an architecture's name. It notes those that are asked for, so as to refuse the rest.
class ArchitectureKeys {
 public:
  ArchitectureKeys(const GgufFile& file, std::string_view architecture)
      : file_(file), prefix_(std::string(architecture) + ".") {}

  const std::string& file() const { return file_.name(); }

  std::optional<bool> boolean(std::string_view key) { return file_.boolean(use(key)); }
  std::optional<double> number(std::string_view key) { return file_.number(use(key)); }
  std::optional<std::string_view> string(std::string_view key) { return file_.string(use(key)); }

  // These two take 0 for absent, as llama.cpp does with optional values.
  std::optional<double> number(std::string_view key, Interval range) {
    const double value = number(key).value_or(0);
    return value == 0 ? std::nullopt : std::optional(checked_number(file(), use(key), value, range));
  }

  std::optional<size_t> optional_size(std::string_view key, size_t limit) {
    return file_.integer(use(key)).value_or(0) == 0 ? std::nullopt : std::optional(size(key, limit));
  }

  size_t size(std::string_view key, size_t limit) {
    return checked_size(file(), use(key), required(key, file_.integer(use(key))), limit);
  }

  // From one size for all layers, or an array of them. Empty when the key is absent.
  std::optional<std::vector<size_t>> layer_sizes(std::string_view key, size_t layers, size_t limit) {
    const std::string& name = use(key);
    if (!file_.is_array(name)) {
      return file_.integer(name) ? std::optional(std::vector(layers, size(key, limit))) : std::nullopt;
    }
    const std::vector<int64_t> stated = *file_.integers(name);
    if (stated.size() != layers) {
      fail(ErrorKind::kInvalidFile, "{}: {} has {} values for {} layers", file(), name, stated.size(),
           layers);
    }
    std::vector<size_t> sizes;
    sizes.reserve(layers);
    for (const int64_t value : stated) sizes.push_back(checked_size(file(), name, value, limit));
    return sizes;
  }

  template <class Value>
  Value required(std::string_view key, std::optional<Value> value) {
    if (!value) fail(ErrorKind::kInvalidFile, "{}: {} is missing", file(), use(key));
    return std::move(*value);
  }

  // Throws if the key is there with another value.
  void expect(std::string_view key, double only) {
    if (const double value = number(key).value_or(only); value != only) {
      fail(ErrorKind::kUnsupported, "{}: {} is {}; Triga runs this model only with {}", file(), use(key),
           value, only);
    }
  }

  void refuse_unused() {
    for (const std::string_view key : kIdleKeys) use(key);
    for (const std::string_view key : kIdleAtZeroKeys) expect(key, 0);
    for (const std::string_view key : file_.keys()) {
      const bool rotates_weights = key.starts_with("prism.hadamard.");
      if (rotates_weights || (key.starts_with(prefix_) && !used_.contains(key))) {
        fail(ErrorKind::kUnsupported,
             "{}: Triga does not know the key {}, which may change the model's results", file(), quote(key));
      }
    }
  }

 private:
  const std::string& use(std::string_view key) { return *used_.insert(prefix_ + std::string(key)).first; }

  const GgufFile& file_;
  std::string prefix_;
  std::set<std::string, std::less<>> used_;
};

// Reads YaRN's keys whatever the scaling, so that stray ones are not refused.
RopeConfig with_yarn(RopeConfig rope, ArchitectureKeys& keys, size_t context) {
  rope.scaling = Scaling::kYarn;
  rope.original_context =
      keys.optional_size("rope.scaling.original_context_length", kMaxContextLength).value_or(context);
  rope.beta_fast = keys.number("rope.scaling.yarn_beta_fast", kRopeTuningRange).value_or(rope.beta_fast);
  rope.beta_slow = keys.number("rope.scaling.yarn_beta_slow", kRopeTuningRange).value_or(rope.beta_slow);
  rope.truncate = keys.boolean("rope.scaling.yarn_truncate").value_or(rope.truncate);
  keys.expect("rope.scaling.yarn_ext_factor", 1);

  // The converter puts two of config.json's keys here: attention_factor, which replaces YaRN's own and so is
  // at least 1, and attn_factor, which scales it down and which transformers and llama.cpp both ignore.
  std::optional<double> stated = keys.number("rope.scaling.yarn_attn_factor", kRopeTuningRange);
  if (stated && *stated < 1) {
    log_warning("{}: ignoring rope.scaling.yarn_attn_factor of {}, as llama.cpp does", keys.file(), *stated);
    stated.reset();
  }
  rope.attention_factor *= stated.value_or(yarn_attention_factor(rope.factor));
  return rope;
}

RopeConfig read_rope(ArchitectureKeys& keys, const Family& family, size_t head_dim, size_t context) {
  const std::string_view type = keys.string("rope.scaling.type").value_or("linear");
  if (type != "none" && type != "linear" && type != "yarn") {
    fail(ErrorKind::kUnsupported,
         "{}: the RoPE type {} is not one that Triga runs. From a GGUF it runs: none, linear, yarn.",
         keys.file(), quote(type));
  }
  keys.expect("rope.dimension_count", static_cast<double>(head_dim));
  const double older_factor = keys.number("rope.scale_linear", kRopeFactorRange).value_or(1);
  const double factor = keys.number("rope.scaling.factor", kRopeFactorRange).value_or(older_factor);

  RopeConfig rope{
      .theta = keys.number("rope.freq_base", kThetaRange).value_or(10000),
      .rotary_dim = head_dim,
      .interleaved = family.gguf_interleaves_rope,
      .factor = type == "none" ? 1 : factor,
      .attention_factor = keys.number("rope.scaling.attn_factor", kRopeTuningRange).value_or(1),
  };
  if (rope.factor != 1) rope.scaling = Scaling::kLinear;
  RopeConfig yarn = with_yarn(rope, keys, context);
  return type == "yarn" ? yarn : rope;
}

void read_layers(ArchitectureKeys& keys, const Family& family, ModelConfig& model) {
  const size_t count = keys.size("block_count", kMaxLayers);
  const auto required_sizes = [&](std::string_view key, size_t limit) {
    return keys.required(key, keys.layer_sizes(key, count, limit));
  };
  const std::vector<size_t> widths = required_sizes("feed_forward_length", kMaxIntermediateSize);
  const std::vector<size_t> heads = required_sizes("attention.head_count", kMaxHeads);
  const std::vector<size_t> kv_heads =
      keys.layer_sizes("attention.head_count_kv", count, kMaxHeads).value_or(heads);
  const size_t head_dim =
      keys.optional_size("attention.key_length", kMaxHeadDim).value_or(model.hidden_size / heads.front());
  keys.expect("attention.value_length", static_cast<double>(head_dim));

  const size_t context = keys.size("context_length", kMaxContextLength);
  const RopeConfig rope = read_rope(keys, family, head_dim, context);
  model.context_length = extended_context(context, rope);
  // A GGUF of these families does not say which layers a window is for.
  if (keys.optional_size("attention.sliding_window", kMaxContextLength).value_or(context) < context) {
    keys.expect("attention.sliding_window", 0);
  }

  for (size_t i = 0; i < count; ++i) {
    model.layers.push_back({.heads = heads[i],
                            .kv_heads = kv_heads[i],
                            .head_dim = head_dim,
                            .intermediate_size = widths[i],
                            .rope = rope});
    check_layer(keys.file(), model.layers.back());
  }
}

std::optional<Pooling> read_pooling(ArchitectureKeys& keys) {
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

ModelConfig read_gguf_config(const GgufFile& file, const Family& family) {
  ArchitectureKeys keys(file, family.gguf_architecture);
  if (keys.boolean("attention.causal") == false) {
    fail(ErrorKind::kUnsupported, "{}: attention.causal is false; Triga runs causal models", file.name());
  }
  constexpr std::string_view kEpsilon = "attention.layer_norm_rms_epsilon";
  const double epsilon = keys.required(kEpsilon, keys.number(kEpsilon));
  ModelConfig model{
      .architecture = std::string(family.model_type),
      .hidden_size = keys.size("embedding_length", kMaxHiddenSize),
      .norm_epsilon = static_cast<float>(checked_number(file.name(), kEpsilon, epsilon, kEpsilonRange)),
      .activation = std::string(keys.string("hidden_activation").value_or("silu")),
      .pooling = read_pooling(keys),
      .sampling = read_sampling(file),
  };
  read_layers(keys, family, model);
  keys.refuse_unused();
  return model;
}

}  // namespace triga
