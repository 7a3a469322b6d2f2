// Qualcomm's runtime in this process, where it stays for good.
#pragma once

#include <string>

#include "devices/qairt/provider.h"
#include "devices/qairt/runtime_files.h"

namespace triga::qairt {

struct LoadedRuntime {
  Provider& provider;
  std::string api_version;  // of QNN's C API, such as "2.40.0"
};

// Sets ADSP_LIBRARY_PATH, checks the versions and loads the libraries. Once it has succeeded, it ignores
// `files`. Safe on any thread.
const LoadedRuntime& load_runtime(const RuntimeFiles& files);

}  // namespace triga::qairt
