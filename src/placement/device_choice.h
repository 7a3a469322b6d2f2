// From what a user asks for to devices. Every front end comes through here.
#pragma once

#include <array>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "base/media_kind.h"
#include "base/runtime.h"
#include "devices/plugins.h"
#include "triga/options.h"

namespace triga {

struct DeviceChoice {
  std::string host = "CPU";  // or "REFERENCE"
  std::vector<DeviceInfo> accelerators;
  bool by_cost = false;               // or else pinned
  bool binding = true;                // the user named them, so one that fails is an error
  bool verified_only = false;         // one that has not been checked on the model is left out
  Runtime runtime = Runtime::kTriga;  // QAIRT finds its NPU for itself, and the rest then means nothing

  std::vector<std::string> ids() const;  // of the accelerators, and then the host if it may be preferred
  size_t best_step_tokens() const;       // the most that an accelerator asks for
};

inline constexpr std::array kDeviceAliases = {"auto", "cpu", "gpu", "npu", "hybrid", "reference"};

// What an alias, an id or a list of ids means on a machine with these accelerators. Throws if it means
// nothing there, and lists the names that do. For a QAIRT bundle every name means the NPU, with a warning if
// it asks for anything else.
DeviceChoice resolve_devices(std::string_view name, const FoundDevices& found,
                             Runtime runtime = Runtime::kTriga);

// The same on this machine, for one stage of a model. It looks for accelerators only if the name may mean
// one.
DeviceChoice choose_devices(const ParallelConfig& config, const std::filesystem::path& profile_folder,
                            std::string_view stage = kTextStage);

// The same for the text stage of a model with this runtime. A bundle's stages all go with it.
DeviceChoice choose_devices(const ParallelConfig& config, const std::filesystem::path& profile_folder,
                            Runtime runtime);

// The same for an encoder's stage, given the text's, which it need not look for again.
DeviceChoice choose_devices(const ParallelConfig& config, const std::filesystem::path& profile_folder,
                            std::string_view stage, const DeviceChoice& text);

// By its exact id, in this process. `threads` is for the CPU, and 0 is its default.
std::unique_ptr<Device> open_device(std::string_view id, size_t threads = 0,
                                    std::optional<PowerMode> power_mode = {});

}  // namespace triga
