#include "platform/resources.h"

#include <algorithm>
#include <fstream>
#include <numeric>
#include <optional>
#include <set>
#include <string>
#include <thread>

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/arithmetic.h"

namespace triga {
namespace {

namespace fs = std::filesystem;

// Empty for a missing file, and for the "max" and "-1" that mean no limit.
std::optional<size_t> read_number(const fs::path& file, size_t words_to_skip = 0) {
  std::ifstream stream(file);
  std::string word;
  for (size_t i = 0; i < words_to_skip; ++i) stream >> word;
  long long number = 0;
  if (!(stream >> number) || number < 0) return std::nullopt;
  return number;
}

// The number after `key`, in a file of such pairs.
std::optional<size_t> read_field(const fs::path& file, std::string_view key) {
  std::ifstream stream(file);
  size_t number = 0;
  for (std::string word; stream >> word;) {
    if (word == key && stream >> number) return number;
  }
  return std::nullopt;
}

// The folders of this process's cgroup and of its ancestors, whose limits bind it too; versions 1 and 2.
std::vector<fs::path> cgroup_folders(const fs::path& root, const std::string& controller) {
  std::vector<fs::path> folders;
  std::ifstream stream(root / "proc/self/cgroup");
  for (std::string id, controllers, group; std::getline(stream, id, ':') &&
                                           std::getline(stream, controllers, ':') &&
                                           std::getline(stream, group);) {
    const bool unified = controllers.empty();
    if (!unified && ("," + controllers + ",").find("," + controller + ",") == std::string::npos) continue;
    folders.push_back(root / "sys/fs/cgroup" / (unified ? "" : controller));
    for (const fs::path& part : fs::path(group).relative_path()) folders.push_back(folders.back() / part);
  }
  return folders;
}

size_t cpu_quota(const fs::path& root) {
  size_t least = SIZE_MAX;
  const auto limit = [&](std::optional<size_t> quota, std::optional<size_t> period) {
    if (quota && period.value_or(0) != 0) least = std::min(least, *quota / *period);
  };
  for (const fs::path& folder : cgroup_folders(root, "cpu")) {
    limit(read_number(folder / "cpu.max"), read_number(folder / "cpu.max", 1));
    limit(read_number(folder / "cpu.cfs_quota_us"), read_number(folder / "cpu.cfs_period_us"));
  }
  return least;
}

fs::path cpu_folder(size_t cpu, const fs::path& root) {
  return root / "sys/devices/system/cpu" / ("cpu" + std::to_string(cpu));
}

size_t fast_physical_cores(std::span<const size_t> cpus, const fs::path& root) {
  std::set<size_t> cores;  // each by its first logical CPU
  for (const size_t cpu : fast_cpus(cpus, root))
    cores.insert(read_number(cpu_folder(cpu, root) / "topology/thread_siblings_list").value_or(cpu));
  return cores.size();
}

}  // namespace

std::vector<size_t> fast_cpus(std::span<const size_t> cpus, const fs::path& root) {
  std::vector<size_t> speeds;  // comparable within one machine; 0 if unknown
  size_t fastest = 0;
  for (const size_t cpu : cpus) {
    auto speed = read_number(cpu_folder(cpu, root) / "cpu_capacity");
    if (!speed) speed = read_number(cpu_folder(cpu, root) / "cpufreq/cpuinfo_max_freq");
    fastest = std::max(fastest, speeds.emplace_back(speed.value_or(0)));
  }
  // A phone's middle cores reach well over half of its prime core's capacity, and its little ones do not.
  std::vector<size_t> fast;
  for (size_t i = 0; i < cpus.size(); ++i) {
    if (2 * speeds[i] >= fastest) fast.push_back(cpus[i]);
  }
  return fast;
}

std::vector<size_t> allowed_cpus() {
  std::vector<size_t> cpus;
  cpu_set_t mask;
  if (sched_getaffinity(0, sizeof mask, &mask) == 0) {
    for (size_t cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
      if (CPU_ISSET(cpu, &mask)) cpus.push_back(cpu);
    }
  } else {
    cpus.resize(std::thread::hardware_concurrency());
    std::iota(cpus.begin(), cpus.end(), 0);
  }
  return cpus;
}

size_t default_thread_count(std::span<const size_t> cpus, const fs::path& root) {
  return std::max<size_t>(1, std::min(fast_physical_cores(cpus, root), cpu_quota(root)));
}

size_t available_memory(const fs::path& root) {
  const auto kibibytes = read_field(root / "proc/meminfo", "MemAvailable:");
  size_t least =
      kibibytes ? *kibibytes * kKiB : static_cast<size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  // Only anonymous memory counts as used: the page cache gives way.
  const auto limit = [&](std::optional<size_t> allowed, std::optional<size_t> used) {
    if (allowed) least = std::min(least, *allowed - std::min(*allowed, used.value_or(0)));
  };
  for (const fs::path& folder : cgroup_folders(root, "memory")) {
    limit(read_number(folder / "memory.max"), read_field(folder / "memory.stat", "anon"));
    limit(read_number(folder / "memory.limit_in_bytes"), read_field(folder / "memory.stat", "total_rss"));
  }
  if (rlimit address_space{};
      getrlimit(RLIMIT_AS, &address_space) == 0 && address_space.rlim_cur != RLIM_INFINITY) {
    limit(address_space.rlim_cur, read_field(root / "proc/self/status", "VmSize:").value_or(0) * kKiB);
  }
  return least;
}

// Not from getrusage, which counts the parent's pages from before exec.
size_t peak_memory() { return read_field("/proc/self/status", "VmHWM:").value_or(0) * kKiB; }

}  // namespace triga
