#include "models/rope.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace triga {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

// Every scaling slows some pairs by `factor` and blends at the edge. This is how much of the slowing a pair
// gets.
double slowed_share(const RopeConfig& rope, size_t pair, double frequency) {
  const auto context = static_cast<double>(rope.original_context);
  switch (rope.scaling) {
    case RopeConfig::Scaling::kNone:
    case RopeConfig::Scaling::kLongRope: return 0;
    case RopeConfig::Scaling::kLinear: return 1;
    case RopeConfig::Scaling::kLlama3: {
      const double turns = context * frequency / kTurn;
      if (turns <= rope.low_freq_factor) return 1;
      if (turns >= rope.high_freq_factor) return 0;
      return (rope.high_freq_factor - turns) / (rope.high_freq_factor - rope.low_freq_factor);
    }
    case RopeConfig::Scaling::kYarn: {
      const auto dim = static_cast<double>(rope.rotary_dim);
      const auto pair_that_makes = [&](double turns) {
        return dim * std::log(context / (turns * kTurn)) / (2 * std::log(rope.theta));
      };
      const double fast = pair_that_makes(rope.beta_fast);
      const double slow = pair_that_makes(rope.beta_slow);
      const double first = std::max(rope.truncate ? std::floor(fast) : fast, 0.0);
      const double last = std::min(rope.truncate ? std::ceil(slow) : slow, dim - 1);
      return std::clamp((static_cast<double>(pair) - first) / (last == first ? 0.001 : last - first), 0.0,
                        1.0);
    }
  }
  return 0;
}

}  // namespace

op::RopeAngles rope_angles(const RopeConfig& rope) {
  op::RopeAngles angles{{}, static_cast<float>(rope.attention_factor), rope.axes};
  for (size_t pair = 0; pair < rope.rotary_dim / 2; ++pair) {
    // In f32, as models are trained: a position multiplies the last bit of this by many thousands.
    const float exponent = static_cast<float>(2 * pair) / static_cast<float>(rope.rotary_dim);
    double frequency = 1 / std::pow(static_cast<float>(rope.theta), exponent);
    const double share = slowed_share(rope, pair, frequency);
    frequency *= 1 - share + share / rope.factor;
    if (!rope.frequency_divisors.empty()) frequency /= rope.frequency_divisors[pair];
    angles.frequencies.push_back(static_cast<float>(frequency));
  }
  return angles;
}

}  // namespace triga
