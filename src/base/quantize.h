// Conversion between floats and each DType, in plain code. These define what the formats mean.
// `values` holds whole blocks. Stored bytes need no alignment.
#pragma once

#include <cstddef>
#include <span>

#include "base/dtype.h"

namespace triga {

void dequantize(DType dtype, const std::byte* stored, std::span<float> values);

// True for the float formats, Q8_0 and Q4_0.
bool can_quantize_to(DType dtype);

// Gives the bytes that llama.cpp's quantiser gives without an importance matrix. Returns false when a
// value is not finite or is too large for the format; `stored` is then unusable.
[[nodiscard]] bool quantize(DType dtype, std::span<const float> values, std::byte* stored);

}  // namespace triga
