#include "formats/config_rules.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/log.h"
#include "formats/limits.h"

namespace triga {

size_t checked_size(std::string_view file, std::string_view key, int64_t value, size_t limit) {
  if (value < 1) fail(ErrorKind::kInvalidFile, "{}: {} is {}, but must be at least 1", file, key, value);
  if (static_cast<size_t>(value) > limit) {
    fail(ErrorKind::kLimitExceeded, "{}: {} is {}, more than the limit of {}", file, key, value, limit);
  }
  return static_cast<size_t>(value);
}

double checked_number(std::string_view file, std::string_view key, double value, Interval range) {
  if (!range.contains(value)) {
    fail(ErrorKind::kInvalidFile, "{}: {} is {}, but must be from {} to {}", file, key, value, range.low,
         range.high);
  }
  return value;
}

void check_layer(std::string_view file, const LayerConfig& layer) {
  checked_size(file, "the size of a head", static_cast<int64_t>(layer.head_dim), kMaxHeadDim);
  if (layer.heads % layer.kv_heads != 0) {
    fail(ErrorKind::kInvalidFile, "{}: {} attention heads cannot be shared out among {} key-value heads",
         file, layer.heads, layer.kv_heads);
  }
  if (layer.rope.rotary_dim % 2 != 0) {
    fail(ErrorKind::kInvalidFile, "{}: RoPE turns pairs of values, but a head has {}", file,
         layer.rope.rotary_dim);
  }
}

double yarn_attention_factor(double factor, double weight) { return 1 + 0.1 * weight * std::log(factor); }

size_t extended_context(size_t stated, const RopeConfig& rope) {
  size_t trained = 0;
  if (rope.scaling == RopeConfig::Scaling::kLinear) trained = stated;
  if (rope.scaling == RopeConfig::Scaling::kYarn) trained = rope.original_context;
  const auto reach = static_cast<size_t>(static_cast<double>(trained) * rope.factor);
  return std::clamp(reach, stated, kMaxContextLength);
}

SamplingDefaults sampling_defaults(std::string_view file, const StatedSampling& stated) {
  const auto usable = [file](std::string_view what, std::optional<double> value, Interval range) {
    if (value && !range.contains(*value)) {
      log_warning("{}: ignoring the recommended {} of {}, which is not from {} to {}", file, what, *value,
                  range.low, range.high);
      value.reset();
    }
    return value;
  };
  SamplingDefaults defaults{
      .temperature = usable("temperature", stated.temperature, {0, 100}),
      .top_p = usable("top_p", stated.top_p, {1e-6, 1}),
      .min_p = usable("min_p", stated.min_p, {0, 1}),
      .repetition_penalty = usable("repetition penalty", stated.repetition_penalty, {0.01, 100}),
  };
  if (const auto top_k = usable("top_k", stated.top_k, {-1, kMaxVocabSize})) {
    defaults.top_k = std::max(static_cast<int>(*top_k), 0);  // both -1 and 0 are in use for "off"
  }
  return defaults;
}

}  // namespace triga
