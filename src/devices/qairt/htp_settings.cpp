#include "devices/qairt/htp_settings.h"

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "base/spelling.h"
#include "platform/dynamic_library.h"

namespace triga::qairt {
namespace {

std::optional<PowerMode> mode_of_profile(const std::string& profile) {
  // The one mode that QNN has below those of our table.
  if (to_lower(profile) == "extreme_power_saver") return PowerMode::kLowPowerSaver;
  try {
    return parse_power_mode(profile);
  } catch (const Error& unknown) {
    log_warning("the bundle's perf_profile is ignored: {}", unknown.what());
    return std::nullopt;
  }
}

}  // namespace

PowerMode choose_power_mode(std::optional<PowerMode> callers, const HtpSettings& settings) {
  const std::optional<PowerMode> asked = callers ? callers : mode_of_profile(settings.perf_profile);
  const PowerMode mode = asked.value_or(PowerMode::kBurst);
  const std::string_view others_reason = asked ? "from the bundle" : "by default";
  const auto& latency = settings.rpc_control_latency;
  log_info("NPU power mode: {}, {}{}", name(mode), callers ? "from the caller" : others_reason,
           latency ? fmt::format("; RPC control latency: {} us", *latency) : "");
  return mode;
}

void report_cores(const HtpSettings& settings) {
  const size_t requested = std::max<size_t>(settings.cores, 1);
  log_info("NPU cores: {} requested, 1 effective", requested);
  if (requested > 1) {
    log_warning(
        "the bundle asks for {} NPU cores, and gets 1: ONNX Runtime's QNN provider cannot set the count",
        requested);
  }
}

std::string describe_chipset(const HtpSettings& settings) {
  std::string text;
  const auto add = [&](const std::string& part) { text += (text.empty() ? "" : ", ") + part; };
  if (!settings.chipset.empty()) add(quote(settings.chipset));
  if (settings.architecture != 0) add(fmt::format("Hexagon v{}", settings.architecture));
  if (settings.soc_model != 0) add(fmt::format("SoC model {}", settings.soc_model));
  return text;
}

std::optional<unsigned> npu_architecture() {
  // From FastRPC's open interface, remote.h.
  constexpr uint32_t kGetDspInfo = 2;
  struct {
    uint32_t domain = 3;     // the compute DSP
    uint32_t attribute = 6;  // its architecture
    uint32_t capability = 0;
  } query;
  try {
    auto* control =
        DynamicLibrary("libcdsprpc.so").find<int(uint32_t, void*, uint32_t)>("remote_handle_control");
    if (control == nullptr || control(kGetDspInfo, &query, sizeof query) != 0) return std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
  // Its low byte has the decimal digits: 0x73 is v73.
  const unsigned architecture = (query.capability >> 4 & 0xf) * 10 + (query.capability & 0xf);
  return architecture == 0 ? std::nullopt : std::optional(architecture);
}

}  // namespace triga::qairt
