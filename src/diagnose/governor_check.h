#pragma once

#include <filesystem>

namespace triga {

// A clock that follows the load makes timings low and unsteady. Warns if a governor of this process's CPUs or
// of the memory is not "performance"; if `strict`, throws. `root` is where /sys is found.
void check_governors(bool strict, const std::filesystem::path& root = "/");

}  // namespace triga
