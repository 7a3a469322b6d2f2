// Each quantised format as a panel holds it: one block of each of kLanes rows, at the file's bit width and
// with its exact values. A lane's 32 bits hold codes of its own row, for four consecutive columns.
//
// A format gives the file's `Block`, `pack`, and `unpack` for each group of kGroupValues columns.
// Its weights are scale * (code - kZero), or scale * code + minimum.
#pragma once

#include <cstddef>

#include "base/blocks.h"
#include "devices/cpu/kernels/simd.h"

namespace triga::cpu {

// Columns that share a scale, in registers.
template <class S, size_t kValues>
struct WeightGroup {
  typename S::U codes[kValues / 4];
  typename S::F scale;
  typename S::F minimum;
};

// One block of each row, as the file has them.
template <class S>
struct BlockColumn {
  const std::byte* const* rows;
  size_t offset;

  // to[i][lane] = element i of the field at this offset in the lane's block
  template <class T, size_t kCount>
  TRIGA_INLINE void transpose(size_t field, T (&to)[kCount][S::kLanes]) const {
    for (size_t lane = 0; lane < S::kLanes; ++lane) {
      const std::byte* from = rows[lane] + offset + field;
      TRIGA_UNROLL
      for (size_t i = 0; i < kCount; ++i) std::memcpy(&to[i][lane], from + i * sizeof(T), sizeof(T));
    }
  }
};

template <class S>
TRIGA_INLINE void split_nibbles(const uint32_t (&nibbles)[4][S::kLanes], typename S::U (&codes)[8]) {
  TRIGA_UNROLL
  for (size_t i = 0; i < 4; ++i) {
    const auto both = S::template load<typename S::U>(nibbles[i]);
    codes[i] = both & 0x0f0f0f0fU;
    codes[i + 4] = (both >> 4U) & 0x0f0f0f0fU;
  }
}

template <class S>
struct PackedQ4_0 {
  using Block = BlockQ4_0;
  static constexpr size_t kGroupValues = 32;
  static constexpr int kMaxCode = 15;
  static constexpr int kZero = 8;
  static constexpr bool kHasMinimum = false;

  uint16_t scale[1][S::kLanes];
  uint32_t nibbles[4][S::kLanes];

  void pack(const BlockColumn<S>& blocks) {
    blocks.transpose(offsetof(Block, scale), scale);
    blocks.transpose(offsetof(Block, nibbles), nibbles);
  }

  TRIGA_INLINE void unpack(size_t, WeightGroup<S, kGroupValues>& group) const {
    split_nibbles<S>(nibbles, group.codes);
    group.scale = S::load_f16(scale[0]);
  }
};

template <class S>
struct PackedQ4_1 {
  using Block = BlockQ4_1;
  static constexpr size_t kGroupValues = 32;
  static constexpr int kMaxCode = 15;
  static constexpr int kZero = 0;
  static constexpr bool kHasMinimum = true;

  uint16_t scale[1][S::kLanes];
  uint16_t minimum[1][S::kLanes];
  uint32_t nibbles[4][S::kLanes];

  void pack(const BlockColumn<S>& blocks) {
    blocks.transpose(offsetof(Block, scale), scale);
    blocks.transpose(offsetof(Block, minimum), minimum);
    blocks.transpose(offsetof(Block, nibbles), nibbles);
  }

  TRIGA_INLINE void unpack(size_t, WeightGroup<S, kGroupValues>& group) const {
    split_nibbles<S>(nibbles, group.codes);
    group.scale = S::load_f16(scale[0]);
    group.minimum = S::load_f16(minimum[0]);
  }
};

template <class S>
struct PackedQ8_0 {
  using Block = BlockQ8_0;
  static constexpr size_t kGroupValues = 32;
  static constexpr int kZero = S::kByteBias;
  static constexpr int kMaxCode = kZero == 0 ? kSignedCodes : 255;
  static constexpr bool kHasMinimum = false;

  uint16_t scale[1][S::kLanes];
  uint32_t codes[8][S::kLanes];

  void pack(const BlockColumn<S>& blocks) {
    blocks.transpose(offsetof(Block, scale), scale);
    blocks.transpose(offsetof(Block, codes), codes);
    for (auto& vector : codes) {
      for (uint32_t& four : vector) four ^= kZero * 0x01010101U;  // adds 0 or 128 to each byte
    }
  }

  TRIGA_INLINE void unpack(size_t, WeightGroup<S, kGroupValues>& group) const {
    TRIGA_UNROLL
    for (size_t i = 0; i < 8; ++i) group.codes[i] = S::template load<typename S::U>(codes[i]);
    group.scale = S::load_f16(scale[0]);
  }
};

template <class S>
struct PackedQ6_K {
  using Block = BlockQ6_K;
  using U = typename S::U;
  static constexpr size_t kGroupValues = 16;
  static constexpr int kMaxCode = 63;
  static constexpr int kZero = 32;
  static constexpr bool kHasMinimum = false;

  // Three vectors of codes lie in the low six bits of each byte, and the fourth in the top two of all three.
  // That unpacks in half the instructions of the file's split into four bits and two.
  struct Group {
    int8_t scale[S::kLanes];
    uint32_t codes[3][S::kLanes];
  };
  uint16_t scale[1][S::kLanes];
  Group groups[16];

  void pack(const BlockColumn<S>& blocks) {
    uint32_t low[32][S::kLanes];
    uint32_t high[16][S::kLanes];
    int8_t group_scales[16][S::kLanes];
    blocks.transpose(offsetof(Block, low), low);
    blocks.transpose(offsetof(Block, high), high);
    blocks.transpose(offsetof(Block, group_scales), group_scales);
    blocks.transpose(offsetof(Block, scale), scale);

    const auto codes = [&](uint32_t quad) {  // BlockQ6_K::code, for four columns of every lane at once
      const uint32_t half = quad / 32;
      const uint32_t at = quad % 32;
      const U low_bits = S::template load<U>(low[half * 16 + at % 16]) >> (at / 16 * 4);
      const U high_bits = S::template load<U>(high[half * 8 + at % 8]) >> (at / 8 * 2);
      return (low_bits & 0x0f0f0f0fU) | (high_bits & 0x03030303U) << 4U;
    };
    for (uint32_t g = 0; g < 16; ++g) {
      std::memcpy(groups[g].scale, group_scales[g], S::kLanes);
      const U fourth = codes(4 * g + 3);
      for (uint32_t i = 0; i < 3; ++i) {
        S::store(groups[g].codes[i], codes(4 * g + i) | ((fourth << (6 - 2 * i)) & 0xc0c0c0c0U));
      }
    }
  }

  TRIGA_INLINE void unpack(size_t index, WeightGroup<S, kGroupValues>& group) const {
    U top[3];
    TRIGA_UNROLL
    for (size_t i = 0; i < 3; ++i) {
      const U stored = S::template load<U>(groups[index].codes[i]);
      group.codes[i] = stored & 0x3f3f3f3fU;
      top[i] = stored ^ group.codes[i];
    }
    group.codes[3] = top[0] >> 6U | top[1] >> 4U | top[2] >> 2U;
    group.scale = S::load_f16(scale[0]) * S::to_float(S::load_i8(groups[index].scale));
  }
};

}  // namespace triga::cpu
