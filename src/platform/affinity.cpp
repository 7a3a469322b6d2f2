#include "platform/affinity.h"

#include <sched.h>

#include "platform/resources.h"

namespace triga {

void pin_this_thread(std::span<const size_t> cpus) {
  if (cpus.empty()) return;
  cpu_set_t mask;
  CPU_ZERO(&mask);
  for (const size_t cpu : cpus) CPU_SET(cpu, &mask);
  sched_setaffinity(0, sizeof mask, &mask);
}

ScopedPin::ScopedPin(std::span<const size_t> cpus) {
  if (cpus.empty()) return;
  earlier_ = allowed_cpus();
  pin_this_thread(cpus);
}

}  // namespace triga
