#pragma once

#include <filesystem>
#include <optional>

#include "formats/model_config.h"

namespace triga {

// What a folder saved by sentence-transformers declares; empty for any other. Refuses a pooling or a further
// module that Triga would not apply.
std::optional<Pooling> read_pooling(const std::filesystem::path& folder);

}  // namespace triga
