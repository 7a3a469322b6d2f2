#pragma once

#include <memory>
#include <string>

#include "hub/source.h"

namespace triga::hub {

// The commit now at the head of the repository's main branch; later pushes do not change what it gives.
// The error is kNetwork if the hub could not be asked, and another kind if it answered no.
std::unique_ptr<Source> open_remote_source(const std::string& repository);

}  // namespace triga::hub
