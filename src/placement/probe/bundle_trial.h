// Qualcomm's loader can crash on a binary, so one that is new to this runtime is tried in a child process.
#pragma once

#include <filesystem>
#include <memory>

#include "devices/qairt/npu.h"

namespace triga::qairt {

// Chooses the runtime, tries the binaries unless they are known to load, and loads them into this process.
// It logs the runtime, the device, the power mode and the cores. `profile_folder` is in the model store,
// where an installed runtime is sought too.
std::unique_ptr<Npu> open_npu(const NpuRequest& request, const std::filesystem::path& profile_folder);

}  // namespace triga::qairt
