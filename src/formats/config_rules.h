// What a config's values may be and what follows from them, whichever format they came in.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "formats/model_config.h"

namespace triga {

// Both ends are included.
struct Interval {
  double low;
  double high;

  bool contains(double value) const { return value >= low && value <= high; }
};

constexpr Interval kEpsilonRange{0, 1};
constexpr Interval kThetaRange{2, 1e18};
constexpr Interval kRopeFactorRange{1, 1e6};
constexpr Interval kRopeTuningRange{1e-6, 1e6};  // the other numbers of a RoPE scaling
constexpr Interval kMultiplierRange{1e-6, 1e6};

// These return `value`, or throw an error that names the file and the key.
size_t checked_size(std::string_view file, std::string_view key, int64_t value, size_t limit);
double checked_number(std::string_view file, std::string_view key, double value, Interval range);

// Whether a layer is the last of each `period`, as one in a regular pattern that differs from the others is.
constexpr bool ends_a_period(size_t layer, size_t period) { return (layer + 1) % period == 0; }

// Throws if sizes that are each in range do not fit together.
void check_layers(std::string_view file, const ModelConfig& model);

// YaRN's correction of the attention's sharpness; `weight` is 1 in the paper.
double yarn_attention_factor(double factor, double weight = 1);
// LongRoPE's, for a context that is `growth` times the original one.
double long_rope_attention_factor(double growth, double original_context);

// RopeConfig::axes. `counts` has the number of frequencies for time, height and width. They take turns, and
// time has what is left.
std::vector<uint8_t> axes_in_turns(std::span<const int64_t> counts, size_t pairs);

// The context that the layers' RoPE reaches. People turn on linear or YaRN scaling and leave the stated
// length as it is.
size_t extended_context(size_t stated, std::span<const LayerConfig> layers);

// transformers changes LongRoPE's factors as a sequence passes the original context, which would make a
// token's result depend on the chunk that it came in, and leave the cached keys stale. So one set is chosen
// for good: the long one if `context` is past the original, and else the short one, with the model's context
// cut to fit.
void choose_long_rope(ModelConfig& model, size_t context);

// A file's advice on sampling, unchecked.
struct StatedSampling {
  std::optional<double> temperature;
  std::optional<double> top_k;
  std::optional<double> top_p;
  std::optional<double> min_p;
  std::optional<double> repetition_penalty;
};

// Leaves out, with a warning, a value that makes no sense: bad advice need not keep a model from loading.
SamplingDefaults sampling_defaults(std::string_view file, const StatedSampling& stated);

}  // namespace triga
