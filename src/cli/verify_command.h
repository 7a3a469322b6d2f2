#pragma once

#include "cli/arguments.h"

namespace triga::cli {

// Gives whether every device passed.
[[nodiscard]] bool verify_devices(const VerifyCommand& command, const CommonOptions& common);

}  // namespace triga::cli
