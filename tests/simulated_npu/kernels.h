// The few loops that decide how quickly a real model runs.
#pragma once

#include <cstddef>

#include <ggml.h>

namespace npu {

void widen(const ggml_fp16_t* halves, float* values, size_t count);

// Rounds to whole numbers from -127 to 127, and gives the scale that restores them.
float quantize(float* values, size_t count);

// a: [a_rows, columns]; x: [x_rows, columns]. Sets out[j * out_stride + i] to a[i] . x[j].
void multiply(const float* a, size_t a_rows, const float* x, size_t x_rows, size_t columns, float* out,
              size_t out_stride);

// sum: [columns]; a: [a_rows, columns]. Adds a[i] * weights[i] for each i.
void add_weighted(const float* a, size_t a_rows, const float* weights, size_t columns, float* sum);

}  // namespace npu
