#include "text/jinja/budget.h"

#include <algorithm>

#include "base/error.h"

namespace triga::jinja {
namespace {

constexpr size_t kAllocationOverhead = 16;
constexpr size_t kBytesCopiedPerStep = 256;

struct Meter {
  bool running = false;
  Limits limits;
  size_t steps = 0;
  size_t memory_bytes = 0;
  size_t recursion = 0;
};

thread_local Meter meter;

}  // namespace

Budget::Budget(const Limits& limits) {
  TRIGA_CHECK(!meter.running);
  meter = {.running = true, .limits = limits};
}

Budget::~Budget() { meter = {}; }

void spend(size_t steps) {
  if (!meter.running) return;
  if (steps > meter.limits.steps - meter.steps) {
    fail(ErrorKind::kLimitExceeded, "rendering takes more than the limit of {} steps", meter.limits.steps);
  }
  meter.steps += steps;
}

Descent::Descent() {
  spend();
  if (meter.recursion == kMaxRecursion) {
    fail(ErrorKind::kLimitExceeded, "rendering recurses deeper than the limit of {} levels", kMaxRecursion);
  }
  ++meter.recursion;
}

Descent::~Descent() { --meter.recursion; }

void take_memory(size_t bytes) {
  if (!meter.running) return;
  if (bytes + kAllocationOverhead > meter.limits.memory_bytes - meter.memory_bytes) {
    fail(ErrorKind::kLimitExceeded, "rendering needs more than the limit of {} bytes of memory",
         meter.limits.memory_bytes);
  }
  spend(1 + bytes / kBytesCopiedPerStep);
  meter.memory_bytes += bytes + kAllocationOverhead;
}

void return_memory(size_t bytes) noexcept {
  meter.memory_bytes -= std::min(bytes + kAllocationOverhead, meter.memory_bytes);
}

}  // namespace triga::jinja
