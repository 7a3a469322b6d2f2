#pragma once

#include "devices/cpu/kernels/simd.h"

namespace triga::cpu {

// to[i][lane] = the ith 32 bits from `offset` on in rows[lane], for i below kWords. Nearly all of a model
// passes through here as it loads, four words of four rows at a time.
template <class S, size_t kWords>
TRIGA_INLINE void transpose_words(const std::byte* const* rows, size_t offset, void* to) {
  using Four [[gnu::vector_size(16)]] = uint32_t;
  const auto slot = [&](size_t word, size_t lane) {
    return static_cast<std::byte*>(to) + (word * S::kLanes + lane) * 4;
  };
  for (size_t lane = 0; lane < S::kLanes; lane += 4) {
    const std::byte* from[4] = {rows[lane] + offset, rows[lane + 1] + offset, rows[lane + 2] + offset,
                                rows[lane + 3] + offset};
    for (size_t word = 0; word + 4 <= kWords; word += 4) {
      Four v[4];
      for (size_t i = 0; i < 4; ++i) std::memcpy(&v[i], from[i] + word * 4, sizeof(Four));
      const Four low01 = __builtin_shufflevector(v[0], v[1], 0, 4, 1, 5);
      const Four low23 = __builtin_shufflevector(v[2], v[3], 0, 4, 1, 5);
      const Four high01 = __builtin_shufflevector(v[0], v[1], 2, 6, 3, 7);
      const Four high23 = __builtin_shufflevector(v[2], v[3], 2, 6, 3, 7);
      S::store(slot(word, lane), __builtin_shufflevector(low01, low23, 0, 1, 4, 5));
      S::store(slot(word + 1, lane), __builtin_shufflevector(low01, low23, 2, 3, 6, 7));
      S::store(slot(word + 2, lane), __builtin_shufflevector(high01, high23, 0, 1, 4, 5));
      S::store(slot(word + 3, lane), __builtin_shufflevector(high01, high23, 2, 3, 6, 7));
    }
    for (size_t word = kWords / 4 * 4; word < kWords; ++word) {
      for (size_t i = 0; i < 4; ++i) std::memcpy(slot(word, lane + i), from[i] + word * 4, 4);
    }
  }
}

}  // namespace triga::cpu
