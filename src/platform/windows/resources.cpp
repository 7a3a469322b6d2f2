// A job object is to Windows what a cgroup is to Linux. Nothing here comes from files, so `root` is unused.
#include "platform/resources.h"

#include <algorithm>
#include <numeric>
#include <thread>

#include <windows.h>

#include "platform/cpu_caches.h"
#include "platform/windows/topology.h"

// After windows.h, which it needs.
#include <psapi.h>

namespace triga {
namespace {

using win32::Topology;

// Zeros if this process is in no job.
template <class Limits>
Limits job_limits(JOBOBJECTINFOCLASS kind) {
  Limits limits{};
  return QueryInformationJobObject(nullptr, kind, &limits, sizeof limits, nullptr) ? limits : Limits{};
}

size_t cpu_quota() {
  constexpr DWORD kCapped = JOB_OBJECT_CPU_RATE_CONTROL_ENABLE | JOB_OBJECT_CPU_RATE_CONTROL_HARD_CAP;
  constexpr size_t kWholeMachine = 10'000;
  const auto rate = job_limits<JOBOBJECT_CPU_RATE_CONTROL_INFORMATION>(JobObjectCpuRateControlInformation);
  if (rate.ControlFlags != kCapped) return SIZE_MAX;
  return size_t{GetActiveProcessorCount(ALL_PROCESSOR_GROUPS)} * rate.CpuRate / kWholeMachine;
}

}  // namespace

// Those of the calling thread's group, which is all of them on a machine with up to 64.
std::vector<size_t> allowed_cpus() {
  if (GROUP_AFFINITY affinity{}; GetThreadGroupAffinity(GetCurrentThread(), &affinity))
    return win32::cpus_in(affinity);
  std::vector<size_t> cpus(std::thread::hardware_concurrency());
  std::iota(cpus.begin(), cpus.end(), 0);
  return cpus;
}

std::vector<size_t> fast_cpus(std::span<const size_t> cpus, const std::filesystem::path& /*root*/) {
  std::vector<size_t> fast;
  for (const Topology::Core& core : Topology::read().fast_cores(cpus))
    fast.insert(fast.end(), core.cpus.begin(), core.cpus.end());
  if (fast.empty()) return {cpus.begin(), cpus.end()};
  std::ranges::sort(fast);
  return fast;
}

size_t default_thread_count(std::span<const size_t> cpus, const std::filesystem::path& /*root*/) {
  const size_t cores = Topology::read().fast_cores(cpus).size();
  return std::max<size_t>(1, std::min(cores != 0 ? cores : cpus.size(), cpu_quota()));
}

size_t available_memory(const std::filesystem::path& /*root*/) {
  MEMORYSTATUSEX memory{.dwLength = sizeof(MEMORYSTATUSEX)};
  GlobalMemoryStatusEx(&memory);
  // The second is what can still be committed.
  size_t least = std::min(memory.ullAvailPhys, memory.ullAvailPageFile);

  PROCESS_MEMORY_COUNTERS used{};
  K32GetProcessMemoryInfo(GetCurrentProcess(), &used, sizeof used);
  const auto job = job_limits<JOBOBJECT_EXTENDED_LIMIT_INFORMATION>(JobObjectExtendedLimitInformation);
  const auto limit = [&](DWORD flag, size_t allowed) {
    if ((job.BasicLimitInformation.LimitFlags & flag) != 0)
      least = std::min(least, allowed - std::min<size_t>(allowed, used.PagefileUsage));
  };
  limit(JOB_OBJECT_LIMIT_PROCESS_MEMORY, job.ProcessMemoryLimit);
  limit(JOB_OBJECT_LIMIT_JOB_MEMORY, job.JobMemoryLimit);
  return least;
}

size_t peak_memory() {
  PROCESS_MEMORY_COUNTERS used{};
  K32GetProcessMemoryInfo(GetCurrentProcess(), &used, sizeof used);
  return used.PeakWorkingSetSize;
}

size_t last_level_cache_bytes(std::span<const size_t> cpus, const std::filesystem::path& /*root*/) {
  return Topology::read().last_level_cache_bytes(cpus);
}

}  // namespace triga
