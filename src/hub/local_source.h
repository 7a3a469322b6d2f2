// Sources on this machine, which are only ever read.
#pragma once

#include <filesystem>
#include <memory>
#include <string_view>

#include "hub/source.h"

namespace triga::hub {

// A folder with the folders directly in it; or one GGUF file, with the other parts of its split.
std::unique_ptr<Source> open_local_source(const std::filesystem::path& path);

// As much of the repository's main branch as the Hugging Face cache holds, or nullptr.
std::unique_ptr<Source> open_cached_source(std::string_view repository);

// Where the Hugging Face cache would keep this file.
std::filesystem::path path_in_cache(std::string_view repository, std::string_view commit,
                                    const SourceFile& file);

}  // namespace triga::hub
