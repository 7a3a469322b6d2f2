#pragma once

#include "cli/arguments.h"

namespace triga::cli {

// Returns after SIGTERM or SIGINT.
void run(const ServeCommand& command, const CommonOptions& options);

}  // namespace triga::cli
