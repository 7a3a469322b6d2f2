#include "formats/policy/policy_units.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"
#include "formats/policy/policy_processors.h"
#include "formats/policy/policy_statistics.h"

namespace triga {
namespace {

// adapt_to_pi_aloha: two arms of six joints and a gripper. LeRobot applies it to normalised values.
constexpr size_t kAlohaJoints = 14;
constexpr std::array<size_t, 4> kAlohaMirrored = {1, 2, 8, 9};
constexpr std::array<size_t, 2> kAlohaGrippers = {6, 13};

struct GripperRange {
  double closed;
  double open;

  double at(double share) const { return closed + share * (open - closed); }
  double share_of(double value) const { return (value - closed) / (open - closed); }
};

constexpr GripperRange kFingerMetres{0.01844, 0.05800};
constexpr GripperRange kPolicyRadians{0.4, 1.5};
constexpr GripperRange kAlohaRadians{-0.6213, 1.4910};

// A horn on the motor moves the finger through an arm; the law of cosines gives its angle.
float gripper_to_policy(float opening) {
  constexpr double kArm = 0.036;
  constexpr double kHorn = 0.022;
  const double finger = kFingerMetres.at(opening);
  const double sine = (kHorn * kHorn + finger * finger - kArm * kArm) / (2 * kHorn * finger);
  return static_cast<float>(kPolicyRadians.share_of(std::asin(std::clamp(sine, -1.0, 1.0))));
}

float gripper_to_aloha(float angle) {
  return static_cast<float>(kAlohaRadians.share_of(kPolicyRadians.at(angle)));
}

void adapt_aloha(std::span<float> joints, float (*gripper)(float)) {
  for (const size_t joint : kAlohaMirrored) joints[joint] = -joints[joint];
  for (const size_t joint : kAlohaGrippers) joints[joint] = gripper(joints[joint]);
}

Scaling unit_scaling(size_t size) {
  return {std::vector<float>(size, 1), std::vector<float>(size), std::vector<float>(size)};
}

// The sizes are as for read_feature_statistics. `divides` is for the way to the policy, on which LeRobot adds
// epsilon to a deviation.
Scaling read_scaling(const FeatureNormalizer& normalizer, size_t size, size_t longest,
                     const std::string& choice, bool divides) {
  if (normalizer.mode == nullptr) return unit_scaling(size);
  const auto [file, values] = read_feature_statistics(normalizer, size, longest, choice);
  Scaling scaling = unit_scaling(values[0].size());
  for (size_t i = 0; i < scaling.size(); ++i) {
    const float first = values[0][i];
    const float second = values[1][i];
    const float spread = normalizer.mode->is_range ? second - first : second;
    float scale = divides ? spread + normalizer.epsilon : spread;
    double centre = first;
    if (normalizer.mode->is_range) {
      scale = (spread == 0 ? normalizer.epsilon : spread) / 2;
      centre += scale;
    }
    const auto offset = static_cast<float>(centre);
    if (spread < 0 || !std::isfinite(scale) || !std::isfinite(offset) || (divides && scale == 0)) {
      refuse_statistics(file, fmt::format("{}[{}] has a {} of {} and a {} of {}, which give no scale",
                                          normalizer.feature, i, normalizer.mode->statistics[0], first,
                                          normalizer.mode->statistics[1], second));
    }
    scaling.scale[i] = scale;
    scaling.offset[i] = offset;
    if (normalizer.mode->is_range && scale != 0) scaling.at_offset[i] = (offset - first) / scale - 1;
  }
  return scaling;
}

std::vector<bool> relative_joints(const RelativeActions& relative, size_t size) {
  std::vector<bool> is_relative(size, true);
  for (size_t i = 0; i < std::min(size, relative.joints.size()); ++i) {
    is_relative[i] = std::ranges::none_of(relative.excluded, [&](const std::string& part) {
      return relative.joints[i].find(part) != std::string::npos;
    });
  }
  return is_relative;
}

}  // namespace

void PolicyUnits::to_policy(std::span<const float> robot_state, std::span<float> policy_state) const {
  for (size_t i = 0; i < state.size(); ++i)
    policy_state[i] = (robot_state[i] - state.offset[i]) / state.scale[i] + state.at_offset[i];
  if (adapts_to_aloha) adapt_aloha(policy_state, gripper_to_policy);
}

void PolicyUnits::to_robot(std::span<const float> policy_action, std::span<const float> robot_state,
                           std::span<float> robot_action) const {
  const size_t size = action.size();
  for (size_t i = 0; i < size; ++i) robot_action[i] = policy_action[i];
  if (adapts_to_aloha) adapt_aloha(robot_action, gripper_to_aloha);
  for (size_t i = 0; i < size; ++i) {
    robot_action[i] = (robot_action[i] - action.at_offset[i]) * action.scale[i] + action.offset[i];
    if (!relative.empty() && relative[i]) robot_action[i] += robot_state[i];
  }
}

PolicyUnits read_policy_units(const std::filesystem::path& folder, const PolicyConfig& config,
                              const std::string& statistics) {
  const PolicyProcessors processors = read_policy_processors(folder);
  if (!statistics.empty() && processors.state.mode == nullptr && processors.action.mode == nullptr) {
    fail(ErrorKind::kInvalidArgument, "statistics is {}, but {} normalises neither its state nor its actions",
         quote(statistics), folder.string());
  }
  const auto* smolvla = std::get_if<SmolVlaConfig>(&config.family);
  // Fine-tuning leaves the base model's size of the state in config.json. And a base model whose actions have
  // no size but the padded one is for any robot.
  const bool is_for_any_robot = !statistics.empty() && config.action_size == config.padded_action_size;
  PolicyUnits units{
      .state = read_scaling(processors.state, config.state_size, config.padded_state_size, statistics,
                            /*divides=*/true),
      .action = read_scaling(processors.action, config.action_size, is_for_any_robot ? config.action_size : 0,
                             statistics, /*divides=*/false),
      .adapts_to_aloha = smolvla != nullptr && smolvla->adapts_to_aloha,
  };
  const auto refuse_sizes = [&](std::string_view need) {
    fail(ErrorKind::kInvalidFile, "{} has a state of {} values and actions of {}, but {}", folder.string(),
         units.state.size(), units.action.size(), need);
  };
  if (units.adapts_to_aloha && std::min(units.state.size(), units.action.size()) < kAlohaJoints)
    refuse_sizes(fmt::format("adapt_to_pi_aloha needs {} in each", kAlohaJoints));
  if (processors.relative) {
    if (units.state.size() < units.action.size())
      refuse_sizes("relative actions need a value of the state for each of theirs");
    units.relative = relative_joints(*processors.relative, units.action.size());
  }
  return units;
}

PolicyUnits own_units_of(const PolicyConfig& config) {
  return {.state = unit_scaling(config.state_size), .action = unit_scaling(config.action_size)};
}

}  // namespace triga
