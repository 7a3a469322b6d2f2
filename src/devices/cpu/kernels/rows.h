// The ops that work on each row alone.
#pragma once

#include "devices/cpu/kernel_table.h"
#include "devices/cpu/kernels/simd.h"

namespace triga::cpu {

template <class S>
struct RowOps {
  using F = typename S::F;
  using I = typename S::I;

  static constexpr RowKernels kernels() {
    return {copy,   gelu,  gelu_tanh,    scale,          add_scaled, add,        multiply,
            swiglu, geglu, sigmoid_gate, sum_of_squares, rms_norm,   layer_norm, rope};
  }

  TRIGA_INLINE static F times_sigmoid(F x, F of) { return x / (1.0F + S::exp(-of)); }

  // (1 + tanh(y)) / 2 is sigmoid(2 y).
  TRIGA_INLINE static F tanh_form(F x) {
    constexpr float kLinear = 1.5957691216F;  // sqrt(8 / pi)
    constexpr float kCubic = 0.0713548163F;   // 0.044715 times that
    return times_sigmoid(x, x * S::fma(x * x, S::splat(kCubic), S::splat(kLinear)));
  }

  // max(x, 0) - |x| * tail, where the tail is the normal distribution's beyond |x|. The polynomial is its
  // logarithm to base 2, fitted so that the tail is within 2e-8. By kLargest it has fallen to a tail of 0.
  template <size_t kVectors>
  TRIGA_INLINE static void erf_form(F (&x)[kVectors]) {
    constexpr float kLargest = 12;
    F tails[kVectors];
    TRIGA_UNROLL
    for (size_t p = 0; p < kVectors; ++p) tails[p] = F(S::min(I(x[p]) & 0x7fffffff, I(S::splat(kLargest))));
    S::polynomial(tails, {-1.64038647e-6F, 2.67767955e-5F, -1.34220551e-4F, -2.43855422e-4F, 7.17953779e-3F,
                          -0.0525607541F, -0.459191948F, -1.15110648F, -1});
    S::exp2(tails);
    TRIGA_UNROLL
    for (size_t p = 0; p < kVectors; ++p)
      x[p] = S::fma(-F(I(x[p]) & 0x7fffffff), tails[p], F(S::max(I(x[p]), I{})));
  }

  template <class Combine>
  TRIGA_INLINE static void zip(Source a, Source b, Target out, size_t rows, size_t width, Combine combine) {
    for (size_t row = 0; row < rows; ++row, a.data += a.stride, b.data += b.stride, out.data += out.stride) {
      S::each_vector(width, [&](size_t at, size_t lanes) {
        S::store_first(out.data + at,
                       combine(S::load_first(a.data + at, lanes), S::load_first(b.data + at, lanes)), lanes);
      });
    }
  }

  static void copy(Source a, Target out, size_t rows, size_t width) {
    zip(a, a, out, rows, width, [](F x, F) { return x; });
  }

  static void gelu(Source a, Target out, size_t rows, size_t width) {
    constexpr size_t kWidth = kTilePanels * S::kLanes;
    const size_t whole = width / kWidth * kWidth;
    for (size_t row = 0; row < rows; ++row) {
      for (size_t at = 0; at < whole; at += kWidth) {
        F x[kTilePanels];
        TRIGA_UNROLL
        for (size_t p = 0; p < kTilePanels; ++p) x[p] = S::load(a.data + row * a.stride + at + p * S::kLanes);
        erf_form(x);
        TRIGA_UNROLL
        for (size_t p = 0; p < kTilePanels; ++p)
          S::store(out.data + row * out.stride + at + p * S::kLanes, x[p]);
      }
    }
    a.data += whole;
    zip(a, a, {out.data + whole, out.stride}, rows, width - whole, [](F value, F) {
      F x[1] = {value};
      erf_form(x);
      return x[0];
    });
  }

  static void gelu_tanh(Source a, Target out, size_t rows, size_t width) {
    zip(a, a, out, rows, width, [](F x, F) { return tanh_form(x); });
  }

  static void scale(Source a, float factor, Target out, size_t rows, size_t width) {
    zip(a, a, out, rows, width, [=](F x, F) { return x * factor; });
  }

  static void add_scaled(const float* a, float factor, float* sum, size_t width) {
    zip({a, 0}, {sum, 0}, {sum, 0}, 1, width, [=](F x, F y) { return S::fma(x, S::splat(factor), y); });
  }

  static void add(Source a, Source b, Target out, size_t rows, size_t width) {
    zip(a, b, out, rows, width, [](F x, F y) { return x + y; });
  }

  static void multiply(Source a, Source b, Target out, size_t rows, size_t width) {
    zip(a, b, out, rows, width, [](F x, F y) { return x * y; });
  }

  static void swiglu(Source gate, Source up, Target out, size_t rows, size_t width) {
    zip(gate, up, out, rows, width, [](F g, F u) { return times_sigmoid(g, g) * u; });
  }

  static void geglu(Source gate, Source up, Target out, size_t rows, size_t width) {
    zip(gate, up, out, rows, width, [](F g, F u) { return tanh_form(g) * u; });
  }

  static void sigmoid_gate(Source gate, Source x, Target out, size_t rows, size_t width) {
    zip(gate, x, out, rows, width, [](F g, F value) { return times_sigmoid(value, g); });
  }

  static float sum_of_squares(const float* x, size_t size) {
    F squares{};
    S::each_vector(size, [&](size_t at, size_t lanes) {
      const F value = S::load_first(x + at, lanes);
      squares += value * value;
    });
    return S::sum_of_lanes(squares);
  }

  // 1 / sqrt(squares / size + epsilon). Squares that overflow must not pass for a row of zeros.
  TRIGA_INLINE static float inverse_root(float squares, size_t size, float epsilon) {
    const float root = __builtin_sqrtf(squares / static_cast<float>(size) + epsilon);
    return __builtin_isinf(root) != 0 ? __builtin_nanf("") : 1 / root;
  }

  static void rms_norm(const float* x, const float* scale, float epsilon, float* out, size_t runs,
                       size_t size) {
    for (size_t run = 0; run < runs; ++run, x += size, out += size) {
      const float inverse = inverse_root(sum_of_squares(x, size), size, epsilon);
      S::each_vector(size, [&](size_t at, size_t lanes) {
        S::store_first(out + at, S::load_first(x + at, lanes) * inverse * S::load_first(scale + at, lanes),
                       lanes);
      });
    }
  }

  // The mean comes off before anything is squared, so a large one costs no accuracy.
  static void layer_norm(const float* x, const float* scale, const float* bias, float epsilon, float* out,
                         size_t size) {
    F sum{};
    S::each_vector(size, [&](size_t at, size_t lanes) { sum += S::load_first(x + at, lanes); });
    const float mean = S::sum_of_lanes(sum) / static_cast<float>(size);
    zip({x, 0}, {x, 0}, {out, 0}, 1, size, [=](F value, F) { return value - mean; });
    const float inverse = inverse_root(sum_of_squares(out, size), size, epsilon);
    S::each_vector(size, [&](size_t at, size_t lanes) {
      const F normed = S::load_first(out + at, lanes) * inverse;
      S::store_first(
          out + at, S::fma(normed, S::load_first(scale + at, lanes), S::load_first(bias + at, lanes)), lanes);
    });
  }

  // Plain loops, which the compiler vectorises. kStep: how far apart the pairs start.
  template <size_t kStep>
  TRIGA_INLINE static void turn(const float* __restrict x, const float* __restrict angles, size_t pairs,
                                float* __restrict out) {
    const size_t partner = kStep == 1 ? pairs : 1;
    for (size_t i = 0; i < pairs; ++i) {
      const float a = x[i * kStep];
      const float b = x[i * kStep + partner];
      out[i * kStep] = a * angles[i] - b * angles[pairs + i];
      out[i * kStep + partner] = b * angles[i] + a * angles[pairs + i];
    }
  }

  static void rope(const float* x, const float* angles, size_t pairs, bool interleaved, float* out,
                   size_t heads, size_t head_dim) {
    for (size_t head = 0; head < heads; ++head, x += head_dim, out += head_dim) {
      interleaved ? turn<2>(x, angles, pairs, out) : turn<1>(x, angles, pairs, out);
      for (size_t i = 2 * pairs; i < head_dim; ++i) out[i] = x[i];
    }
  }
};

}  // namespace triga::cpu
