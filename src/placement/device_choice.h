// From what a user asks for to a device.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "devices/device.h"
#include "triga/options.h"

namespace triga {

struct DeviceAlias {
  std::string name;
  std::vector<std::string> device_ids;  // empty if this machine has no such device
};

std::vector<DeviceInfo> list_devices();
std::vector<DeviceAlias> list_aliases();

// A named device is binding: if it is absent, this throws and never picks another.
std::unique_ptr<Device> open_device(const ParallelConfig& config);

}  // namespace triga
