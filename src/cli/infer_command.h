#pragma once

#include "cli/arguments.h"

namespace triga::cli {

void run(const InferCommand& command, const CommonOptions& options);

}  // namespace triga::cli
