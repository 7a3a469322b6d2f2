// A GGUF that is split into files named NAME-00001-of-00003.gguf and so on. The first holds the metadata.
#pragma once

#include <filesystem>
#include <vector>

#include "formats/gguf.h"

namespace triga {

// Every part in order, given any one of them. A file that is not split is its own only part.
std::vector<GgufFile> open_gguf_parts(const std::filesystem::path& path);

// For the metadata alone: the parts after the first need not be there.
GgufFile open_first_gguf_part(const std::filesystem::path& path);

}  // namespace triga
