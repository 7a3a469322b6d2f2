// The one table of power modes, for every runtime.
#pragma once

#include <optional>
#include <string_view>

namespace triga {

// From the least power to the most.
enum class PowerMode {
  kLowPowerSaver,
  kPowerSaver,
  kHighPowerSaver,
  kLowBalanced,
  kBalanced,
  kHighPerformance,
  kSustainedHighPerformance,
  kBurst,
};

// Such as "low_power_saver".
std::string_view name(PowerMode mode);

// Empty for "" and "default", which each runtime resolves for itself. For an unknown name it throws, and
// lists the valid ones.
std::optional<PowerMode> parse_power_mode(std::string_view text);

}  // namespace triga
