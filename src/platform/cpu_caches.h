#pragma once

#include <cstddef>
#include <filesystem>
#include <span>

namespace triga {

// The last-level caches of `cpus` together, each counted once; 0 if the system does not say. `root` is where
// /sys is found.
size_t last_level_cache_bytes(std::span<const size_t> cpus, const std::filesystem::path& root = "/");

}  // namespace triga
