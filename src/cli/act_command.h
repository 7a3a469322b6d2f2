#pragma once

#include "cli/arguments.h"

namespace triga::cli {

void run(const ActCommand& command, const CommonOptions& options);

}  // namespace triga::cli
