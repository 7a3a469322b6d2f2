// What has been learned of each device on this machine. docs/device-profiles.md has the format.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "devices/device.h"
#include "placement/costs.h"
#include "placement/fault.h"

namespace triga {

struct DeviceProfile {
  std::map<std::string, DeviceCosts> costs;  // by what else they depend on: a power mode, or threads
  std::map<std::string, ModelCheck> checks;  // by a model's fingerprint

  bool operator==(const DeviceProfile&) const = default;
};

// A file for each device, driver and library. Several threads and processes may use one folder at once.
class ProfileFolder {
 public:
  explicit ProfileFolder(std::filesystem::path path) : path_(std::move(path)) {}

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path file_of(const DeviceInfo& device) const;

  // Empty if there is none. A damaged one is too, with a warning.
  DeviceProfile read(const DeviceInfo& device) const;
  // Reads, changes and writes as one. If it cannot write, it warns: a run does not fail for that.
  void update(const DeviceInfo& device, const std::function<void(DeviceProfile&)>& change) const;

 private:
  std::filesystem::path path_;
};

}  // namespace triga
