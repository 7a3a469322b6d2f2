// Which accelerators this machine has, learned without loading a driver into this process.
#pragma once

#include <filesystem>

#include "devices/plugins.h"
#include "placement/probe/probe_process.h"

namespace triga {

// A driver that crashes or hangs becomes one of the problems. `wanted_ids` are as for find_plugin_devices.
FoundDevices survey_accelerators(std::span<const std::string> wanted_ids = {});
// The child's side of that.
void run_survey_job(const Json& job, const ProbeMessenger& send);

// True if a survey found no hardware accelerator, and nothing that could change that has changed since. It
// costs a few system calls, so a machine with only a CPU starts as quickly as it would with no plug-in.
bool known_to_have_no_accelerator(const std::filesystem::path& profile_folder);
// Notes a survey's result for the above, unless it met a problem. Failing to is no error.
void remember_survey(const std::filesystem::path& profile_folder, const FoundDevices& found);

}  // namespace triga
