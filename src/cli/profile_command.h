#pragma once

#include "cli/arguments.h"

namespace triga::cli {

void run(const ProfileCommand& command, const CommonOptions& options);

}  // namespace triga::cli
