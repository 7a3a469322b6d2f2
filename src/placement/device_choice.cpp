#include "placement/device_choice.h"

#include <algorithm>
#include <mutex>
#include <set>

#include "base/error.h"
#include "base/log.h"
#include "base/spelling.h"
#include "devices/cpu/cpu_device.h"
#include "devices/cpu/kernel_choice.h"
#include "devices/qairt/npu.h"
#include "devices/reference/reference_device.h"
#include "placement/placement.h"
#include "placement/probe/survey.h"

namespace triga {
namespace {

std::string normalized(std::string_view name) {
  const std::string text = to_lower(trim(name));
  return text.empty() ? "auto" : text;
}

[[noreturn]] void fail_to_find(std::string_view what, const FoundDevices& found) {
  std::string text = "auto, cpu, hybrid, reference";
  for (const char* kind : {"gpu", "npu"}) {
    if (std::ranges::count(found.devices, kind, &DeviceInfo::kind) != 0) text.append(", ").append(kind);
  }
  for (const DeviceInfo& device : found.devices) text += ", " + device.id;
  for (const std::string& problem : found.problems) text += "\n  " + problem;
  fail(ErrorKind::kNotFound, "there is no device {} here. The choices are: {}", what, text);
}

// The first of a kind, or the one with this id.
const DeviceInfo& find_accelerator(std::string_view name, const FoundDevices& found) {
  const std::string wanted = to_lower(name);
  const auto device = std::ranges::find_if(found.devices, [&](const DeviceInfo& candidate) {
    return wanted == candidate.kind || wanted == to_lower(candidate.id);
  });
  if (device == found.devices.end()) fail_to_find(quote(name), found);
  return *device;
}

std::vector<std::string> split_list(std::string_view list) {
  std::vector<std::string> names;
  for (size_t start = 0; start <= list.size();) {
    const size_t end = std::min(list.find(',', start), list.size());
    names.emplace_back(trim(list.substr(start, end - start)));
    start = end + 1;
  }
  return names;
}

std::vector<DeviceInfo> resolve_list(std::string_view list, const FoundDevices& found) {
  std::vector<DeviceInfo> devices;
  for (const std::string& name : split_list(list)) {
    if (const std::string alias = normalized(name);
        alias != "gpu" && alias != "npu" && std::ranges::count(kDeviceAliases, alias) != 0) {
      fail(ErrorKind::kInvalidArgument,
           "the list of devices {} has {}, and may name only accelerators. To leave layers to the CPU, limit "
           "those offloaded (--ngl).",
           quote(list), quote(name));
    }
    const DeviceInfo& device = find_accelerator(name, found);
    if (std::ranges::count(devices, device) != 0)
      fail(ErrorKind::kInvalidArgument, "the list of devices {} names {} twice", quote(list), device.id);
    devices.push_back(device);
  }
  return devices;
}

// Each stage of a model looks for itself, but a device is news only once.
void log_found_once(const DeviceInfo& device) {
  static std::mutex mutex;
  static std::set<std::string> logged;
  const std::lock_guard lock(mutex);
  if (logged.insert(device.id).second)
    log_info("found {}: {}{}", device.id, device.description, device.software ? ", a software renderer" : "");
}

FoundDevices look_for_accelerators(std::string_view alias, const std::filesystem::path& profile_folder) {
  if (alias == "auto" && known_to_have_no_accelerator(profile_folder)) return {};
  const bool is_list = std::ranges::count(kDeviceAliases, alias) == 0;
  FoundDevices found =
      survey_accelerators(is_list ? split_list(to_upper(alias)) : std::vector<std::string>());
  if (!is_list) remember_survey(profile_folder, found);
  std::ranges::for_each(found.devices, log_found_once);
  return found;
}

}  // namespace

std::vector<std::string> DeviceChoice::ids() const {
  std::vector<std::string> names;
  names.reserve(accelerators.size() + 1);
  for (const DeviceInfo& device : accelerators) names.push_back(device.id);
  if (names.empty() || by_cost) names.push_back(host);
  return names;
}

size_t DeviceChoice::best_step_tokens() const {
  size_t most = 0;
  for (const DeviceInfo& device : accelerators) most = std::max(most, device.best_step_tokens);
  return most;
}

DeviceChoice resolve_devices(std::string_view name, const FoundDevices& found, Runtime runtime) {
  const std::string alias = normalized(name);
  if (runtime == Runtime::kQairt) {
    if (alias != "auto" && alias != "npu" && alias != to_lower(qairt::kNpuId) &&
        alias != to_lower(qairt::kSimulatorId))
      log_warning("a QAIRT bundle runs on the NPU alone, so it runs there and not on {}", quote(name));
    return {.runtime = runtime};
  }
  if (alias == "cpu") return {};
  if (alias == "reference") return {.host = "REFERENCE"};
  if (alias != "auto" && alias != "hybrid") return {.accelerators = resolve_list(name, found)};

  DeviceChoice choice{.by_cost = true, .binding = false, .verified_only = alias == "auto"};
  for (const DeviceInfo& device : found.devices) {
    if (!device.software || alias == "hybrid") choice.accelerators.push_back(device);
  }
  // No mix of devices beats it at a whole step, so nothing need be measured.
  const auto ours = std::ranges::find_if(choice.accelerators, is_our_gpu);
  if (alias == "auto" && ours != choice.accelerators.end())
    return {.accelerators = {*ours}, .binding = false, .verified_only = true};
  return choice;
}

DeviceChoice choose_devices(const ParallelConfig& config, const std::filesystem::path& profile_folder,
                            std::string_view stage) {
  const auto own = config.stage_devices.find(std::string(stage));
  const bool has_own = own != config.stage_devices.end();
  const std::string& name = has_own ? own->second : config.device;
  const std::string alias = normalized(name);

  if (alias == "cpu" || alias == "reference") return resolve_devices(alias, {});
  // With no layers to offload, an encoder leaves the CPU only if it is told to.
  if (config.offload_layers == 0 && (stage == kTextStage ? alias == "auto" : !has_own)) return {};

  const FoundDevices found = look_for_accelerators(alias, profile_folder);
  DeviceChoice choice = resolve_devices(name, found);
  for (const std::string& problem : found.problems) log_warning("{}", problem);
  if (alias == "hybrid" && choice.accelerators.empty())
    log_info("found no accelerator, so all runs on the CPU");
  std::erase_if(choice.accelerators, [&](const DeviceInfo& device) {
    if (!config.batch_invariant || device.batch_invariant || device.invariant_on_request) return false;
    if (choice.binding) fail(ErrorKind::kUnsupported, "{} cannot promise batch-invariant results", device.id);
    log_info("leaving out {}, which cannot promise batch-invariant results", device.id);
    return true;
  });
  return choice;
}

DeviceChoice choose_devices(const ParallelConfig& config, const std::filesystem::path& profile_folder,
                            Runtime runtime) {
  if (runtime == Runtime::kTriga) return choose_devices(config, profile_folder);
  // Its graphs for prefill and for decode round differently, and the cache decides which gets a token.
  if (config.batch_invariant)
    fail(ErrorKind::kUnsupported, "a QAIRT bundle cannot promise batch-invariant results");
  if (config.offload_layers != -1)
    log_info("the layers to offload (--ngl) are ignored: a QAIRT bundle runs whole");
  for (const auto& [stage, name] : config.stage_devices) {
    if (name != config.device) resolve_devices(name, {}, runtime);
  }
  return resolve_devices(config.device, {}, runtime);
}

DeviceChoice choose_devices(const ParallelConfig& config, const std::filesystem::path& profile_folder,
                            std::string_view stage, const DeviceChoice& text) {
  return config.stage_devices.empty() && config.offload_layers != 0
             ? text
             : choose_devices(config, profile_folder, stage);
}

std::unique_ptr<Device> open_device(std::string_view id, size_t threads,
                                    std::optional<PowerMode> power_mode) {
  if (id == "CPU") return make_cpu_device(cpu::choose_kernels(), threads);
  if (id == "REFERENCE") return make_reference_device();
  return open_plugin_device(id, power_mode);
}

}  // namespace triga
