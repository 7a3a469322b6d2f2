// How much of the machine this process may use. `root` is where /proc and /sys are found.
#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <vector>

namespace triga {

// The logical CPUs in the affinity mask.
std::vector<size_t> allowed_cpus();

// Those of `cpus` that are no little cores.
std::vector<size_t> fast_cpus(std::span<const size_t> cpus, const std::filesystem::path& root = "/");

// The fast physical cores among `cpus`, or the cgroup's quota if that is less. Threads beyond these would
// share a core or lag behind, and every phase of a step waits for its last task.
size_t default_thread_count(std::span<const size_t> cpus, const std::filesystem::path& root = "/");

// Bytes that can still be taken without swapping or passing the cgroup's or the process's limit.
size_t available_memory(const std::filesystem::path& root = "/");

// The most bytes that this process has had resident, mapped files included; 0 if the system does not tell.
size_t peak_memory();

}  // namespace triga
