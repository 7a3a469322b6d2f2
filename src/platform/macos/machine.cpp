// What sysctl and Mach say of the processor and the memory. CPUs have no identity here, as no thread can be
// pinned: only how many of them there are means anything.
#include <algorithm>
#include <array>
#include <numeric>
#include <thread>

#include <mach/mach.h>
#include <sys/resource.h>
#include <sys/sysctl.h>

#include "base/arithmetic.h"
#include "platform/cpu_caches.h"
#include "platform/native.h"
#include "platform/resources.h"

namespace triga {
namespace {

// 0 if there is no such value. One of 32 bits fills the low half.
size_t read_number(const char* name) {
  uint64_t value = 0;
  size_t size = sizeof value;
  return sysctlbyname(name, &value, &size, nullptr, 0) == 0 ? value : 0;
}

}  // namespace

std::vector<size_t> allowed_cpus() {
  std::vector<size_t> cpus(std::thread::hardware_concurrency());
  std::iota(cpus.begin(), cpus.end(), 0);
  return cpus;
}

// "perflevel0" describes the performance cores.
std::vector<size_t> fast_cpus(std::span<const size_t> cpus, const std::filesystem::path& /*root*/) {
  const size_t fast = read_number("hw.perflevel0.logicalcpu");
  if (fast != 0 && fast < cpus.size()) cpus = cpus.last(fast);
  return {cpus.begin(), cpus.end()};
}

size_t default_thread_count(std::span<const size_t> cpus, const std::filesystem::path& /*root*/) {
  size_t cores = read_number("hw.perflevel0.physicalcpu");
  if (cores == 0) cores = read_number("hw.physicalcpu");
  return std::max<size_t>(1, std::min(cores, cpus.size()));
}

size_t available_memory(const std::filesystem::path& /*root*/) {
  static const mach_port_t host = mach_host_self();
  vm_statistics64_data_t pages{};
  mach_msg_type_number_t count = HOST_VM_INFO64_COUNT;
  if (host_statistics64(host, HOST_VM_INFO64, reinterpret_cast<host_info64_t>(&pages), &count) !=
      KERN_SUCCESS)
    return read_number("hw.memsize");
  // The cache of files gives way. Pages that were read ahead count both as free and as a file's.
  const size_t spare =
      size_t{pages.free_count} + pages.external_page_count + pages.purgeable_count - pages.speculative_count;
  return spare * vm_kernel_page_size;
}

size_t peak_memory() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<size_t>(usage.ru_maxrss);  // in bytes here
}

size_t last_level_cache_bytes(std::span<const size_t> cpus, const std::filesystem::path& root) {
  if (const size_t third_level = read_number("hw.l3cachesize")) return third_level;
  const size_t sharers = read_number("hw.perflevel0.cpusperl2");
  if (sharers == 0) return 0;
  return ceil_div(fast_cpus(cpus, root).size(), sharers) * read_number("hw.perflevel0.l2cachesize");
}

#ifdef __aarch64__
CpuFeatures native::arm_features() {
  CpuFeatures features;
  features.dotprod = read_number("hw.optional.arm.FEAT_DotProd") != 0;
  features.i8mm = features.dotprod && read_number("hw.optional.arm.FEAT_I8MM") != 0;
  return features;
}
#endif

std::string native::processor_name() {
  std::array<char, 128> name{};
  size_t size = name.size() - 1;
  return sysctlbyname("machdep.cpu.brand_string", name.data(), &size, nullptr, 0) == 0 ? name.data()
                                                                                       : "Apple processor";
}

}  // namespace triga
