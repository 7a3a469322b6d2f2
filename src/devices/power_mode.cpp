#include "devices/power_mode.h"

#include <array>
#include <string>

#include "base/error.h"
#include "base/spelling.h"

namespace triga {
namespace {

constexpr std::array<std::string_view, 8> kNames = {
    "low_power_saver", "power_saver",      "high_power_saver",           "low_balanced",
    "balanced",        "high_performance", "sustained_high_performance", "burst"};

}  // namespace

std::string_view name(PowerMode mode) { return kNames.at(static_cast<size_t>(mode)); }

std::optional<PowerMode> parse_power_mode(std::string_view text) {
  const std::string wanted = to_lower(text);
  if (wanted.empty() || wanted == "default") return std::nullopt;
  std::string choices = "default";
  for (size_t mode = 0; mode < kNames.size(); ++mode) {
    if (wanted == kNames[mode]) return static_cast<PowerMode>(mode);
    choices.append(", ").append(kNames[mode]);
  }
  fail(ErrorKind::kInvalidArgument, "there is no power mode {}. The choices are: {}", quote(text), choices);
}

}  // namespace triga
