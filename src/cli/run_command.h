#pragma once

#include "cli/arguments.h"

namespace triga::cli {

void run(const RunCommand& command, const CommonOptions& options);

}  // namespace triga::cli
