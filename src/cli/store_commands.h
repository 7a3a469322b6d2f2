#pragma once

#include "cli/arguments.h"

namespace triga::cli {

void run(const PullCommand& command, const CommonOptions& options);
void run(const ListCommand& command, const CommonOptions& options);
void run(const RemoveCommand& command, const CommonOptions& options);

}  // namespace triga::cli
