#include "devices/cpu/measure_limits.h"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "base/arithmetic.h"
#include "base/log.h"
#include "base/stopwatch.h"
#include "platform/cpu_caches.h"
#include "platform/pages.h"
#include "platform/resources.h"

namespace triga::cpu {
namespace {

// Whatever else the machine does can only slow a run, so the best is the nearest to the truth.
constexpr size_t kRuns = 12;

// Units a second, where task(index) returns how many it did.
template <class Task>
double best_rate(ThreadPool& pool, size_t tasks, const Task& task) {
  double best = 0;
  for (size_t run = 0; run < kRuns; ++run) {
    std::atomic<size_t> units = 0;
    const Stopwatch watch;
    pool.parallel_for(tasks, [&](size_t index, size_t) { units += task(index); });
    best = std::max(best, static_cast<double>(units) / watch.seconds());
  }
  return best;
}

double measure_bandwidth(const ProbeKernels& probes, ThreadPool& pool, size_t cache_bytes) {
  constexpr size_t kTaskBytes = 4 * kMiB;
  const size_t wanted = std::max(512 * kMiB, 8 * cache_bytes);
  const size_t tasks = std::max<size_t>(1, std::min(wanted, available_memory() / 2) / kTaskBytes);
  const Pages memory(tasks * kTaskBytes, "measuring the memory's bandwidth");
  if (memory.size() < std::max(64 * kMiB, 4 * cache_bytes)) {
    log_warning("only {} MiB are free to measure the bandwidth on, so the cache may inflate it",
                memory.size() / kMiB);
  }
  // Pages that were never written are all one page of zeros, which stays in the cache.
  pool.parallel_for(
      tasks, [&](size_t task, size_t) { std::memset(memory.data() + task * kTaskBytes, 1, kTaskBytes); });
  return best_rate(pool, tasks, [&](size_t task) {
    probes.read_memory(memory.data() + task * kTaskBytes, kTaskBytes);
    return kTaskBytes;
  });
}

}  // namespace

DeviceLimits measure_limits(const ProbeKernels& probes, ThreadPool& pool) {
  // A run takes some milliseconds, in tasks small enough for the threads to end together.
  constexpr size_t kRoundsPerTask = size_t{1} << 15;
  constexpr size_t kTasksPerCpu = 64;
  const std::vector<size_t> cpus = allowed_cpus();
  const auto peak = [&](size_t (*math)(size_t rounds)) {
    return best_rate(pool, kTasksPerCpu * std::min(pool.size(), cpus.size()),
                     [&](size_t) { return math(kRoundsPerTask); });
  };

  DeviceLimits limits{.cache_bytes = last_level_cache_bytes(cpus)};
  limits.bandwidth = measure_bandwidth(probes, pool, limits.cache_bytes);
  limits.int8_peak = peak(probes.int8_math);
  limits.f32_peak = peak(probes.float_math);
  limits.bf16_peak = probes.bf16_math != nullptr ? peak(probes.bf16_math) : limits.f32_peak;
  return limits;
}

}  // namespace triga::cpu
