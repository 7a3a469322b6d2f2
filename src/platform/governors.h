// The policies by which Linux sets the clocks of the CPUs and of the memory. `root` is where /sys is found.
#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

namespace triga {

struct Governor {
  std::string device;  // such as "cpu4" or "dmc"
  std::string policy;  // such as "schedutil"
  std::filesystem::path file;
};

// Those of `cpus`, then those of the memory's controllers and buses. A virtual machine has none.
std::vector<Governor> read_governors(std::span<const size_t> cpus, const std::filesystem::path& root = "/");

}  // namespace triga
