#include "simulated_npu/kernels.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>

#if defined(__x86_64__)
#include <immintrin.h>
#define WITH_AVX2 [[gnu::target("avx2,fma,f16c")]]
#else
#define WITH_AVX2
#endif
#define INLINED __attribute__((always_inline))

namespace npu {
namespace {

constexpr size_t kLanes = 8;
using Lanes = float __attribute__((vector_size(kLanes * sizeof(float))));

bool has_avx2() {
#if defined(__x86_64__)
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
#else
  return false;
#endif
}

template <class Loop>
WITH_AVX2 void run_with_avx2(Loop loop) {
  loop();
}

// The loop is compiled twice, as it is inlined into each branch.
template <class Loop>
void run_vectorized(Loop loop) {
  if (has_avx2()) {
    run_with_avx2(loop);
  } else {
    loop();
  }
}

// Gives how many it converted.
WITH_AVX2 size_t widen_whole_vectors([[maybe_unused]] const ggml_fp16_t* halves,
                                     [[maybe_unused]] float* values, [[maybe_unused]] size_t count) {
  size_t done = 0;
#if defined(__x86_64__)
  for (; done + kLanes <= count; done += kLanes) {
    const __m128i packed = _mm_loadu_si128(reinterpret_cast<const __m128i*>(halves + done));
    _mm256_storeu_ps(values + done, _mm256_cvtph_ps(packed));
  }
#endif
  return done;
}

template <size_t kARows, size_t kXRows>
INLINED inline void multiply_tile(const float* a, const float* x, size_t columns, float* out,
                                  size_t out_stride) {
  Lanes sums[kXRows][kARows] = {};
  const size_t whole = columns / kLanes * kLanes;
  for (size_t column = 0; column < whole; column += kLanes) {
    for (size_t i = 0; i < kARows; ++i) {
      for (size_t j = 0; j < kXRows; ++j) {
        Lanes left;
        Lanes right;
        std::memcpy(&left, a + i * columns + column, sizeof left);
        std::memcpy(&right, x + j * columns + column, sizeof right);
        sums[j][i] += left * right;
      }
    }
  }
  for (size_t j = 0; j < kXRows; ++j) {
    for (size_t i = 0; i < kARows; ++i) {
      const Lanes s = sums[j][i];
      out[j * out_stride + i] = ((s[0] + s[4]) + (s[1] + s[5])) + ((s[2] + s[6]) + (s[3] + s[7]));
    }
  }
  for (size_t column = whole; column < columns; ++column) {
    for (size_t j = 0; j < kXRows; ++j) {
      for (size_t i = 0; i < kARows; ++i) {
        out[j * out_stride + i] += a[i * columns + column] * x[j * columns + column];
      }
    }
  }
}

template <size_t kXRows>
INLINED inline void multiply_strip(const float* a, size_t a_rows, const float* x, size_t columns, float* out,
                                   size_t out_stride) {
  size_t i = 0;
  for (; i + 4 <= a_rows; i += 4) multiply_tile<4, kXRows>(a + i * columns, x, columns, out + i, out_stride);
  for (; i < a_rows; ++i) multiply_tile<1, kXRows>(a + i * columns, x, columns, out + i, out_stride);
}

}  // namespace

void widen(const ggml_fp16_t* halves, float* values, size_t count) {
  const size_t done = has_avx2() ? widen_whole_vectors(halves, values, count) : 0;
  if (done < count) ggml_fp16_to_fp32_row(halves + done, values + done, static_cast<int64_t>(count - done));
}

float quantize(float* values, size_t count) {
  float scale = 0;
  run_vectorized([=, &scale]() INLINED {
    int32_t largest = 0;  // magnitudes are ordered as their bits are
    for (size_t i = 0; i < count; ++i) {
      largest = std::max(largest, std::bit_cast<int32_t>(values[i]) & INT32_MAX);
    }
    scale = std::bit_cast<float>(largest) / 127;
    const float inverse = scale > 1e-30F ? 1 / scale : 0;
    constexpr float kRounder = 0x1.8p23F;  // floats of this size have no fraction
    for (size_t i = 0; i < count; ++i) values[i] = (values[i] * inverse + kRounder) - kRounder;
  });
  return scale;
}

void multiply(const float* a, size_t a_rows, const float* x, size_t x_rows, size_t columns, float* out,
              size_t out_stride) {
  run_vectorized([=]() INLINED {
    size_t j = 0;
    for (; j + 3 <= x_rows; j += 3) {
      multiply_strip<3>(a, a_rows, x + j * columns, columns, out + j * out_stride, out_stride);
    }
    for (; j < x_rows; ++j) {
      multiply_strip<1>(a, a_rows, x + j * columns, columns, out + j * out_stride, out_stride);
    }
  });
}

void add_weighted(const float* a, size_t a_rows, const float* weights, size_t columns, float* sum) {
  run_vectorized([=]() INLINED {
    for (size_t i = 0; i < a_rows; ++i) {
      const float weight = weights[i];
      for (size_t column = 0; column < columns; ++column) sum[column] += a[i * columns + column] * weight;
    }
  });
}

}  // namespace npu
