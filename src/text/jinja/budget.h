// Meters the time, the stack and the memory that a rendering takes.
//
// The meter belongs to the thread, so that an allocator can reach it: every container of the interpreter is
// then counted before it grows, and no filter can forget to. Outside a Budget nothing is counted.
#pragma once

#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include "text/jinja/limits.h"

namespace triga::jinja {

// Applies `limits` to this thread for as long as it lives. Budgets do not nest.
class Budget {
 public:
  explicit Budget(const Limits& limits);
  ~Budget();
  Budget(const Budget&) = delete;
  Budget& operator=(const Budget&) = delete;
};

void spend(size_t steps = 1);

// For a simple pass over text.
inline void spend_on_bytes(size_t bytes) { spend(1 + bytes / 32); }

// Held by each function that a template can make recurse.
class Descent {
 public:
  Descent();
  ~Descent();
  Descent(const Descent&) = delete;
  Descent& operator=(const Descent&) = delete;
};

void take_memory(size_t bytes);
void return_memory(size_t bytes) noexcept;

template <class T>
struct MeteredAllocator {
  using value_type = T;

  MeteredAllocator() = default;
  template <class Other>
  explicit(false) MeteredAllocator(const MeteredAllocator<Other>& /*other*/) {}

  T* allocate(size_t count) {
    take_memory(count * sizeof(T));
    return std::allocator<T>().allocate(count);
  }

  void deallocate(T* memory, size_t count) noexcept {
    return_memory(count * sizeof(T));
    std::allocator<T>().deallocate(memory, count);
  }

  bool operator==(const MeteredAllocator&) const = default;
};

template <class T>
using Vector = std::vector<T, MeteredAllocator<T>>;

template <class T, class... Args>
std::shared_ptr<T> make_metered(Args&&... args) {
  return std::allocate_shared<T>(MeteredAllocator<T>(), std::forward<Args>(args)...);
}

}  // namespace triga::jinja
