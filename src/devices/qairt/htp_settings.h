// What becomes of the settings that a bundle asks for.
#pragma once

#include <optional>
#include <string>

#include "base/qairt_graph.h"
#include "devices/power_mode.h"

namespace triga::qairt {

// The caller's, or else the bundle's, or else burst. It logs the choice.
PowerMode choose_power_mode(std::optional<PowerMode> callers, const HtpSettings& settings);

// Logs the cores that are asked for and those that are used, with a warning if they differ.
void report_cores(const HtpSettings& settings);

// Such as "Hexagon v73, SoC model 60". Empty if the bundle does not say.
std::string describe_chipset(const HtpSettings& settings);

// Of this machine's NPU, such as 73, from the FastRPC driver, which it loads. Empty without one.
std::optional<unsigned> npu_architecture();

}  // namespace triga::qairt
