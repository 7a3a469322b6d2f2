#pragma once

#include <filesystem>
#include <memory>

#include "base/tensor.h"

namespace triga {

// A regular file, mapped read-only. Pages take memory from their first read until they are evicted.
std::shared_ptr<const Storage> map_file(const std::filesystem::path& path);

}  // namespace triga
