#include "formats/config_rules.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "formats/limits.h"

namespace triga {
namespace {

void check_attention(std::string_view file, const LayerConfig& layer) {
  checked_size(file, "the size of a head", static_cast<int64_t>(layer.head_dim), kMaxHeadDim);
  if (layer.heads == 0 || layer.kv_heads == 0 || layer.heads % layer.kv_heads != 0) {
    fail(ErrorKind::kInvalidFile, "{}: {} attention heads cannot be shared out among {} key-value heads",
         file, layer.heads, layer.kv_heads);
  }
  if (layer.rope.rotary_dim % 2 != 0) {
    fail(ErrorKind::kInvalidFile, "{}: RoPE turns pairs of values, but a head has {} to turn", file,
         layer.rope.rotary_dim);
  }
}

void check_recurrence(std::string_view file, const LayerConfig& layer) {
  if (layer.conv_taps < 2) {
    fail(ErrorKind::kUnsupported, "{}: the convolution's kernel has a size of {}, and must have 2 or more",
         file, layer.conv_taps);
  }
  const DeltaRuleConfig& rule = layer.delta_rule;
  if (layer.mixer == Mixer::kDeltaRule && rule.value_heads % rule.key_heads != 0) {
    fail(ErrorKind::kInvalidFile,
         "{}: the delta rule's {} value heads cannot be shared out among {} key heads", file,
         rule.value_heads, rule.key_heads);
  }
}

}  // namespace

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

void check_layers(std::string_view file, const ModelConfig& model) {
  for (const LayerConfig& layer : model.layers) {
    if (layer.mixer == Mixer::kAttention) {
      check_attention(file, layer);
    } else {
      check_recurrence(file, layer);
    }
    checked_size(file, "the size of an MLP", static_cast<int64_t>(layer.intermediate_size),
                 kMaxIntermediateSize);
    if (layer.experts && layer.experts->chosen > layer.experts->count) {
      fail(ErrorKind::kInvalidFile, "{}: a token cannot use {} of {} experts", file, layer.experts->chosen,
           layer.experts->count);
    }
  }
  if (std::ranges::count(model.layers, Mixer::kAttention, &LayerConfig::mixer) == 0)
    fail(ErrorKind::kUnsupported, "{}: no layer has attention, and Triga needs at least one that does", file);
}

double yarn_attention_factor(double factor, double weight) { return 1 + 0.1 * weight * std::log(factor); }

double long_rope_attention_factor(double growth, double original_context) {
  return growth <= 1 ? 1 : std::sqrt(1 + std::log(growth) / std::log(original_context));
}

std::vector<uint8_t> axes_in_turns(std::span<const int64_t> counts, size_t pairs) {
  std::vector<uint8_t> axes;
  for (size_t pair = 0; pair < pairs; ++pair) {
    const size_t axis = pair % 3;
    axes.push_back(std::cmp_less(pair / 3, counts[axis]) ? static_cast<uint8_t>(axis) : 0);
  }
  return axes;
}

size_t extended_context(size_t stated, std::span<const LayerConfig> layers) {
  size_t reach = stated;
  for (const LayerConfig& layer : layers) {
    size_t trained = 0;
    if (layer.rope.scaling == RopeConfig::Scaling::kLinear) trained = stated;
    if (layer.rope.scaling == RopeConfig::Scaling::kYarn) trained = layer.rope.original_context;
    reach = std::max(reach, static_cast<size_t>(static_cast<double>(trained) * layer.rope.factor));
  }
  return std::min(reach, kMaxContextLength);
}

void choose_long_rope(ModelConfig& model, size_t context) {
  for (LayerConfig& layer : model.layers) {
    RopeConfig& rope = layer.rope;
    if (rope.scaling != RopeConfig::Scaling::kLongRope) continue;
    if (context > rope.original_context) {
      rope.frequency_divisors = rope.long_divisors;
    } else if (model.context_length > rope.original_context) {
      model.long_context_length = std::max(model.long_context_length, model.context_length);
      model.context_length = rope.original_context;
    }
  }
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
