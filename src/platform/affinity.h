// Keeping a thread on some of the CPUs. It is a matter of speed alone, so a refusal is no error.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace triga {

// Does nothing if `cpus` is empty.
void pin_this_thread(std::span<const size_t> cpus);

// Pins a thread that belongs to the caller, and gives it back as it was.
class ScopedPin {
 public:
  explicit ScopedPin(std::span<const size_t> cpus);
  ~ScopedPin() { pin_this_thread(earlier_); }
  ScopedPin(const ScopedPin&) = delete;
  ScopedPin& operator=(const ScopedPin&) = delete;

 private:
  std::vector<size_t> earlier_;
};

}  // namespace triga
