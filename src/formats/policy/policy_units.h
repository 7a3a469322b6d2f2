// Between a robot's units and its policy's, as the saved preprocessor and postprocessor have it.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "formats/policy/policy_config.h"

namespace triga {

// robot's value = policy's value * scale + offset. All are finite.
struct Scaling {
  std::vector<float> scale;
  std::vector<float> offset;
  // The policy's value at `offset`, which is rounded. It is -1 for a joint whose range is a single point.
  std::vector<float> at_offset;

  size_t size() const { return scale.size(); }
};

// Its functions allocate nothing. A state and an action have the sizes of their Scalings, which may differ
// from the config's.
struct PolicyUnits {
  Scaling state;  // no scale is 0
  Scaling action;
  std::vector<bool> relative;  // for each value of an action: whether the state's is added to it; or empty
  bool adapts_to_aloha = false;

  void to_policy(std::span<const float> robot_state, std::span<float> policy_state) const;
  void to_robot(std::span<const float> policy_action, std::span<const float> robot_state,
                std::span<float> robot_action) const;
};

// `statistics` is as in PolicyOptions. Throws if they are absent or unusable, or if a step of either
// processor is one that we do not carry out.
PolicyUnits read_policy_units(const std::filesystem::path& folder, const PolicyConfig& config,
                              const std::string& statistics);

// Those that convert nothing.
PolicyUnits own_units_of(const PolicyConfig& config);

}  // namespace triga
