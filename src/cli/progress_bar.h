#pragma once

#include "cli/arguments.h"
#include "hub/store.h"

namespace triga::cli {

// Shows one pull on standard error: as a bar on a terminal, and elsewhere as a line now and then. It is
// empty if the log level asks for quiet.
hub::ProgressCallback make_progress_bar(const CommonOptions& options);

}  // namespace triga::cli
