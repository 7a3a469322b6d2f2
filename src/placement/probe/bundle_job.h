// "job": "bundle". Loads a bundle's binaries and runs each graph once. The child says {"binary": index}
// before each load, {"graph": index} before each run, {"graph_names": [...]} after each binary, and
// {"unloading": true}.
#pragma once

#include <vector>

#include "devices/qairt/provider.h"
#include "devices/qairt/runtime_files.h"
#include "placement/probe/probe_process.h"

namespace triga::qairt {

Json describe_bundle_job(const RuntimeFiles& runtime, const std::vector<Binary>& binaries,
                         const LoadOptions& options);

// The parent's side. Gives each binary's graphs, or throws an error that names the file at fault.
std::vector<GraphNames> try_in_child(const RuntimeFiles& runtime, const std::vector<Binary>& binaries,
                                     const LoadOptions& options);

void run_bundle_job(const Json& job, const ProbeMessenger& send);

}  // namespace triga::qairt
