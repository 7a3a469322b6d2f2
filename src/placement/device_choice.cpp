#include "placement/device_choice.h"

#include <algorithm>

#include "base/error.h"
#include "base/spelling.h"
#include "devices/cpu/cpu_device.h"
#include "devices/cpu/kernel_choice.h"
#include "devices/reference/reference_device.h"

namespace triga {
namespace {

// Best first.
std::vector<std::unique_ptr<Device>> open_all(size_t threads) {
  std::vector<std::unique_ptr<Device>> devices;
  devices.push_back(make_cpu_device(cpu::choose_kernels(), threads));
  devices.push_back(make_reference_device());
  return devices;
}

bool answers_to(const DeviceInfo& device, std::string_view name) {
  const std::string wanted = to_lower(name);
  return wanted == "auto" || wanted == to_lower(device.id) || wanted == device.kind;
}

}  // namespace

std::vector<DeviceInfo> list_devices() {
  std::vector<DeviceInfo> devices;
  for (const auto& device : open_all(0)) devices.push_back(device->info());
  return devices;
}

std::vector<DeviceAlias> list_aliases() {
  const std::vector<DeviceInfo> devices = list_devices();
  std::vector<DeviceAlias> aliases;
  for (const char* name : {"auto", "cpu", "gpu", "npu", "hybrid", "reference"}) {
    const auto found =
        std::ranges::find_if(devices, [&](const DeviceInfo& device) { return answers_to(device, name); });
    aliases.push_back({name, {}});
    if (found != devices.end()) aliases.back().device_ids.push_back(found->id);
  }
  return aliases;
}

std::unique_ptr<Device> open_device(const ParallelConfig& config) {
  std::string choices = "auto";
  for (auto& device : open_all(config.threads)) {
    const DeviceInfo& found = device->info();
    choices += ", " + found.id;
    if (!answers_to(found, config.device)) continue;
    if (config.batch_invariant && !found.batch_invariant) {
      fail(ErrorKind::kUnsupported, "{} cannot promise batch-invariant results", found.id);
    }
    return std::move(device);
  }
  fail(ErrorKind::kNotFound, "there is no device {}. The choices are: {}", quote(config.device), choices);
}

}  // namespace triga
