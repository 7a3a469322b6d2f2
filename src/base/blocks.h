// GGUF's quantised blocks, byte for byte. code(i) is value i's stored integer; uint16_t fields are f16.
#pragma once

#include <cstddef>
#include <cstdint>

namespace triga {

// value = scale * code
struct BlockQ8_0 {
  static constexpr size_t kValues = 32;
  uint16_t scale;
  int8_t codes[32];
};

// value = scale * (code - 8)
struct BlockQ4_0 {
  static constexpr size_t kValues = 32;
  uint16_t scale;
  uint8_t nibbles[16];  // byte i holds value i in its low half, and value i + 16 in its high half

  constexpr int code(size_t i) const { return (nibbles[i % 16] >> (i / 16 * 4)) & 15; }
};

// value = scale * code + minimum
struct BlockQ4_1 {
  static constexpr size_t kValues = 32;
  uint16_t scale;
  uint16_t minimum;
  uint8_t nibbles[16];  // as in Q4_0

  constexpr int code(size_t i) const { return (nibbles[i % 16] >> (i / 16 * 4)) & 15; }
};

// value = scale * group_scales[i / 16] * (code - 32)
struct BlockQ6_K {
  static constexpr size_t kValues = 256;
  uint8_t low[128];  // 4 bits a value; in each half of the block, byte i holds values i and i + 64
  uint8_t high[64];  // 2 bits a value; in each half, byte i holds values i, i + 32, i + 64 and i + 96
  int8_t group_scales[16];
  uint16_t scale;

  constexpr int code(size_t i) const {
    const size_t half = i / 128;
    const size_t at = i % 128;
    const int low_bits = (low[half * 64 + at % 64] >> (at / 64 * 4)) & 15;
    const int high_bits = (high[half * 32 + at % 32] >> (at / 32 * 2)) & 3;
    return low_bits | high_bits << 4;
  }
};

static_assert(sizeof(BlockQ8_0) == 34 && sizeof(BlockQ4_0) == 18 && sizeof(BlockQ4_1) == 20 &&
              sizeof(BlockQ6_K) == 210);

}  // namespace triga
