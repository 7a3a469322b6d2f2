// The commands that look at a model or at the machine, and generate nothing.
#pragma once

#include "cli/arguments.h"

namespace triga::cli {

void run(const TokenizeCommand& command, const CommonOptions& options);
void run(const ScoreCommand& command, const CommonOptions& options);
void run(const BenchCommand& command, const CommonOptions& options);
void run(const DevicesCommand& command, const CommonOptions& options);

}  // namespace triga::cli
