#pragma once

#include <filesystem>

#include "formats/model_config.h"

namespace triga {

// Reads what a folder saved by sentence-transformers declares, and changes nothing for any other. Refuses a
// pooling or a further module that Triga would not apply.
void read_embedding_config(const std::filesystem::path& folder, ModelConfig& model);

}  // namespace triga
