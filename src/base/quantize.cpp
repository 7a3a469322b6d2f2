#include "base/quantize.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <functional>
#include <limits>

#include "base/arithmetic.h"
#include "base/blocks.h"
#include "base/error.h"
#include "base/float16.h"

namespace triga {
namespace {

template <class Stored, class Widen>
void decode_floats(const std::byte* stored, std::span<float> values, Widen widen) {
  for (float& value : values) {
    Stored bits;
    std::memcpy(&bits, stored, sizeof bits);
    stored += sizeof bits;
    value = widen(bits);
  }
}

// Gives word i of a field, with zeros past its end.
template <class Word, class Field>
auto words_of(const Field& field) {
  std::array<Word, ceil_div(sizeof(Field), sizeof(Word))> words{};
  std::memcpy(words.data(), &field, sizeof field);
  return [words](uint32_t index) { return words[index]; };
}

template <class Block>
void decode_block(const Block& block, float* values) {
  const auto codes = words_of<uint32_t>(block.codes);
  for (uint32_t group = 0; group < Block::kValues / Block::kGroupValues; ++group) {
    float scale = f16_to_float(block.scale);
    [[maybe_unused]] float minimum = 0;
    if constexpr (HasMinimum<Block>) minimum = f16_to_float(block.minimum);
    if constexpr (HasSteps<Block>) {
      const auto steps = words_of<int32_t>(block.steps);
      scale *= static_cast<float>(Block::scale_step(steps, group));
      if constexpr (HasMinimum<Block>) minimum *= -static_cast<float>(Block::minimum_step(steps, group));
    }
    for (uint32_t i = group * Block::kGroupValues; i < (group + 1) * Block::kGroupValues; ++i) {
      const auto code = static_cast<uint8_t>(Block::quad(std::cref(codes), i / 4) >> (i % 4 * 8));
      if constexpr (HasLevels<Block>) {
        values[i] = scale * Block::kLevels[code];
      } else if constexpr (HasMinimum<Block>) {
        values[i] = scale * code + minimum;
      } else {
        values[i] = scale * (code - Block::kZero);
      }
    }
  }
}

template <class Block, size_t kValues = Block::kValues, class Encode>
void encode_blocks(std::span<const float> values, std::byte* stored, Encode encode) {
  for (size_t at = 0; at < values.size(); at += kValues, stored += sizeof(Block)) {
    const Block block = encode(&values[at]);
    std::memcpy(stored, &block, sizeof block);
  }
}

// The first value of the greatest magnitude, with its sign.
float extreme(std::span<const float> values) {
  float found = 0;
  for (const float value : values) found = std::abs(value) > std::abs(found) ? value : found;
  return found;
}

// A scale too small to invert is 0 in f16 too, so its codes do not matter.
float inverse_of(float scale) { return std::isnormal(scale) ? 1 / scale : 0; }

BlockQ8_0 encode_q8_0(const float* values) {
  const float scale = std::abs(extreme({values, BlockQ8_0::kValues})) / 127;
  const float inverse = inverse_of(scale);
  BlockQ8_0 block{{}, float_to_f16(scale), {}};
  for (size_t i = 0; i < BlockQ8_0::kValues; ++i) {
    // Halves round away from zero. In double the sum is exact, and no library call is needed.
    const double scaled = values[i] * inverse;
    block.codes[i] = static_cast<int8_t>(scaled + std::copysign(0.5, scaled));
  }
  return block;
}

BlockQ4_0 encode_q4_0(const float* values) {
  const float scale = extreme({values, BlockQ4_0::kValues}) / -8;
  const float inverse = inverse_of(scale);
  const auto code = [&](size_t i) { return std::min(15, static_cast<int>(values[i] * inverse + 8.5F)); };
  BlockQ4_0 block{{}, float_to_f16(scale), {}};
  for (size_t i = 0; i < 16; ++i) block.codes[i] = static_cast<uint8_t>(code(i) | code(i + 16) << 4);
  return block;
}

float largest_value(DType dtype) {
  switch (dtype) {
    case DType::kF16: return kMaxF16;
    case DType::kBF16: return bf16_to_float(0x7f7f);
    case DType::kQ8_0: return kMaxF16 * 127;
    case DType::kQ4_0: return kMaxF16 * 8;
    default: return std::numeric_limits<float>::max();
  }
}

}  // namespace

void dequantize(DType dtype, const std::byte* stored, std::span<float> values) {
  TRIGA_CHECK(values.size() % info(dtype).block_values == 0);
  if (dtype == DType::kF32) return decode_floats<float>(stored, values, [](float value) { return value; });
  if (dtype == DType::kF16)
    return decode_floats<uint16_t>(stored, values, [](uint16_t bits) { return f16_to_float(bits); });
  if (dtype == DType::kBF16)
    return decode_floats<uint16_t>(stored, values, [](uint16_t bits) { return bf16_to_float(bits); });
  visit_block(dtype, [&]<class Block>() {
    for (size_t at = 0; at < values.size(); at += Block::kValues, stored += sizeof(Block)) {
      Block block;
      std::memcpy(&block, stored, sizeof block);
      decode_block(block, &values[at]);
    }
  });
}

bool can_quantize_to(DType dtype) {
  return !is_quantized(dtype) || dtype == DType::kQ8_0 || dtype == DType::kQ4_0;
}

bool quantize(DType dtype, std::span<const float> values, std::byte* stored) {
  TRIGA_CHECK(can_quantize_to(dtype) && values.size() % info(dtype).block_values == 0);
  const float limit = largest_value(dtype);
  if (!std::ranges::all_of(values, [limit](float value) { return std::abs(value) <= limit; })) return false;

  switch (dtype) {
    case DType::kF16:
      encode_blocks<uint16_t, 1>(values, stored, [](const float* value) { return float_to_f16(*value); });
      break;
    case DType::kBF16:
      encode_blocks<uint16_t, 1>(values, stored, [](const float* value) { return float_to_bf16(*value); });
      break;
    case DType::kQ8_0: encode_blocks<BlockQ8_0>(values, stored, encode_q8_0); break;
    case DType::kQ4_0: encode_blocks<BlockQ4_0>(values, stored, encode_q4_0); break;
    default: encode_blocks<float, 1>(values, stored, [](const float* value) { return *value; });
  }
  return true;
}

}  // namespace triga
