// Integer helpers. Sizes that come from a file or a user go through the checked forms.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "base/error.h"

namespace triga {

constexpr size_t kKiB = size_t{1} << 10;
constexpr size_t kMiB = size_t{1} << 20;
constexpr size_t kGiB = size_t{1} << 30;

constexpr size_t ceil_div(size_t value, size_t divisor) { return value / divisor + (value % divisor != 0); }
constexpr size_t round_up(size_t value, size_t multiple) { return ceil_div(value, multiple) * multiple; }

// `what` names the result in the error, such as "the size of tensor x".
inline uint64_t checked_add(uint64_t a, uint64_t b, std::string_view what) {
  uint64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum))
    fail(ErrorKind::kLimitExceeded, "{} overflows: {} + {}", what, a, b);
  return sum;
}

inline uint64_t checked_mul(uint64_t a, uint64_t b, std::string_view what) {
  uint64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) {
    fail(ErrorKind::kLimitExceeded, "{} overflows: {} x {}", what, a, b);
  }
  return product;
}

}  // namespace triga
