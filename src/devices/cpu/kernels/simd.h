// The vector vocabulary of the kernels. Every kernel is a template on S = Simd<Isa>, so no two instruction
// sets share a compiled function. An Isa, in ../isa/, gives:
//
//   kLanes, kRegisters     32-bit lanes in a vector; vector registers
//   F, I, U                vectors of float, int32_t and uint32_t, with the compiler's operators
//   fma, load_f16, store_f16, load_i8, store_i8
//   look_up(table, codes)  each byte of codes, 0 to 15, replaced by that byte of the table
//   add_dots<kMaxCode>     as in Simd below; or else dot_quad, from which that one is made
//   kDotChains             how many vectors of dot products it takes to hide their latency
//   kByteBias              what to add to an int8 weight for add_dots; with 0, kMaxCode is kSignedCodes
//   top_bits (optional)    the top bits of each byte, where that is one shift and needs no mask
//   dot_bf16 (optional)    adds to each lane the products of two pairs of bf16
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#define TRIGA_INLINE [[gnu::always_inline]] inline
#define TRIGA_UNROLL _Pragma("GCC unroll 16")
#define TRIGA_NO_UNROLL _Pragma("GCC unroll 1")

namespace triga::cpu {

constexpr int kSignedCodes = -1;

// Lets a dot product put off work from one quad of a group to a later one.
template <class I>
struct DotProgress {
  I& partial;
  size_t quad;
  size_t quads;
};

template <class Isa>
struct Simd : Isa {
  using Isa::fma;
  using Isa::kLanes;
  using F = typename Isa::F;
  using I = typename Isa::I;
  using U = typename Isa::U;

  static constexpr size_t kTileTokens = 6;  // rows of floats that share a loaded vector of weights

  // How many vectors of weights fit in registers beside their sums for this many tokens.
  static constexpr size_t tile_vectors(size_t tokens) { return (tokens + 1) * 4 < Isa::kRegisters ? 4 : 2; }

  TRIGA_INLINE static size_t least(size_t a, size_t b) { return a < b ? a : b; }

  template <class To, class From>
  TRIGA_INLINE static To bits(From from) {
    return __builtin_bit_cast(To, from);
  }

  template <class T = F>
  TRIGA_INLINE static T load(const void* from) {
    T value;
    std::memcpy(&value, from, sizeof value);
    return value;
  }

  template <class T>
  TRIGA_INLINE static void store(void* to, T value) {
    std::memcpy(to, &value, sizeof value);
  }

  // Starts to bring what a later loop will read into L2, and moves on by `step`.
  template <class T>
  TRIGA_INLINE static void fetch_ahead(const T*& next, size_t step) {
    __builtin_prefetch(next, 0, 2);
    next += step;
  }

  // The first `count` lanes; the rest are 0.
  TRIGA_INLINE static F load_first(const float* from, size_t count) {
    if (count == kLanes) return load(from);
    F value{};
    for (size_t i = 0; i < count; ++i) value[i] = from[i];
    return value;
  }

  TRIGA_INLINE static void store_first(float* to, F value, size_t count) {
    if (count == kLanes) return store(to, value);
    for (size_t i = 0; i < count; ++i) to[i] = value[i];
  }

  // Calls body(offset, lanes) to cover `size` values. Only the last call can have fewer than kLanes.
  template <class Body>
  TRIGA_INLINE static void each_vector(size_t size, Body body) {
    size_t at = 0;
    for (; at + kLanes <= size; at += kLanes) body(at, kLanes);
    if (at < size) body(at, size - at);
  }

  TRIGA_INLINE static F splat(float value) { return value - F{}; }
  TRIGA_INLINE static I splat(int32_t value) { return value + I{}; }
  TRIGA_INLINE static F to_float(I value) { return __builtin_convertvector(value, F); }

  TRIGA_INLINE static I lane_index() {
    I index{};
    for (size_t i = 0; i < kLanes; ++i) index[i] = static_cast<int32_t>(i);
    return index;
  }

  template <class V>
  TRIGA_INLINE static V max(V a, V b) {
    return a > b ? a : b;
  }

  template <class V>
  TRIGA_INLINE static V min(V a, V b) {
    return a < b ? a : b;
  }

  template <class V>
  TRIGA_INLINE static auto sum_of_lanes(V v) {
    return fold(v, [](auto a, auto b) { return a + b; });
  }

  template <class V>
  TRIGA_INLINE static auto max_of_lanes(V v) {
    return fold(v, [](auto a, auto b) { return max(a, b); });
  }

  // Magnitudes are compared as integers, where NaN is the greatest: it reaches a scale and is not lost.
  template <size_t kCount>
  TRIGA_INLINE static float largest_magnitude(const float* x) {
    I magnitudes{};
    TRIGA_UNROLL
    for (size_t at = 0; at < kCount; at += kLanes) magnitudes = max(magnitudes, load<I>(x + at) & 0x7fffffff);
    return bits<float>(max_of_lanes(magnitudes));
  }

  // Adding this leaves a small float's nearest integer in the low bits of the sum.
  static constexpr float kRounder = 0x1.8p23F;

  TRIGA_INLINE static U nearest_integer(F x) { return bits<U>(x + kRounder) - bits<uint32_t>(kRounder); }

  // Within 3 ulp from -87 to 88.3; 0 below that and infinite above. Exactly 1 at 0, and NaN for NaN.
  TRIGA_INLINE static F exp(F x) {
    const I underflows = x < -87.0F;
    x = x > 89.0F ? splat(89.0F) : x;
    const F shifted = fma(x, splat(1.44269504F), splat(kRounder));
    const F n = shifted - kRounder;
    F r = fma(n, splat(-0.693359375F), x);  // ln 2 in two parts, of which the first multiplies exactly
    r = fma(n, splat(2.12194440e-4F), r);
    F series = fma(splat(1.0F / 720), r, splat(1.0F / 120));
    series = fma(series, r, splat(1.0F / 24));
    series = fma(series, r, splat(1.0F / 6));
    series = fma(series, r, splat(0.5F));
    series = fma(series, r, splat(1.0F));
    series = fma(series, r, splat(1.0F));
    const F power_of_two = bits<F>((bits<U>(shifted) + 127U) << 23U);
    return bits<F>(bits<I>(series * power_of_two) & ~underflows);
  }

  // These three work in place, on several vectors step by step: one vector's steps each wait for the last,
  // and a core does not look far enough ahead to overlap many vectors by itself.
  // Coefficients start with the highest power's.
  template <size_t kVectors, size_t kCount>
  TRIGA_INLINE static void polynomial(F (&x)[kVectors], const float (&coefficients)[kCount]) {
    F sums[kVectors];
    TRIGA_UNROLL
    for (size_t i = 0; i < kCount; ++i) {
      const F coefficient = splat(coefficients[i]);
      TRIGA_UNROLL
      for (size_t p = 0; p < kVectors; ++p) sums[p] = i == 0 ? coefficient : fma(sums[p], x[p], coefficient);
    }
    TRIGA_UNROLL
    for (size_t p = 0; p < kVectors; ++p) x[p] = sums[p];
  }

  // 2^x for a finite x up to 0: within 3 ulp from -126, and 0 from -127 down. Exactly 1 at 0, and NaN for
  // NaN.
  template <size_t kVectors>
  TRIGA_INLINE static void exp2(F (&x)[kVectors]) {
    exp2_by(x, {0.00132647424F, 0.00967151765F, 0.0555073358F, 0.240222424F, 0.693147004F, 1});
  }

  // As exp2, to a share of 1e-4, which is plenty for a bf16.
  template <size_t kVectors>
  TRIGA_INLINE static void coarse_exp2(F (&x)[kVectors]) {
    exp2_by(x, {0.0550091267F, 0.242211461F, 0.693282962F, 1});
  }

  // sums[t][p] += weights[p] * x[t * stride]: the inner step of every float matrix product here.
  template <size_t kTokens, size_t kVectors>
  TRIGA_INLINE static void add_outer_product(F (&sums)[kTokens][kVectors], const F (&weights)[kVectors],
                                             const float* x, size_t stride) {
    TRIGA_UNROLL
    for (size_t t = 0; t < kTokens; ++t) {
      const F value = splat(x[t * stride]);
      TRIGA_UNROLL
      for (size_t p = 0; p < kVectors; ++p) sums[t][p] = fma(weights[p], value, sums[t][p]);
    }
  }

  // To each lane of dots[t][p], adds the dot product of that lane's bytes in weights[p].codes, none of
  // which is above kMaxCode, and the int8 x[t].codes. It is exact.
  template <int kMaxCode, size_t kTokens, size_t kPanels, class Weights, class Activations>
  TRIGA_INLINE static void add_dots(I (&dots)[kTokens][kPanels], const Weights (&weights)[kPanels],
                                    const Activations* x) {
    if constexpr (requires { Isa::template add_dots<kMaxCode>(dots, weights, x); }) {
      Isa::template add_dots<kMaxCode>(dots, weights, x);
    } else {
      constexpr size_t kQuads = sizeof x->codes / 4;
      I partial[kTokens][kPanels] = {};  // dot_quad's own, from one quad to the next
      TRIGA_UNROLL
      for (size_t quad = 0; quad < kQuads; ++quad) {
        TRIGA_UNROLL
        for (size_t t = 0; t < kTokens; ++t) {
          const I four = splat(load<int32_t>(x[t].codes + 4 * quad));
          TRIGA_UNROLL
          for (size_t p = 0; p < kPanels; ++p) {
            Isa::template dot_quad<kMaxCode>(dots[t][p], weights[p].codes[quad], four,
                                             {partial[t][p], quad, kQuads});
          }
        }
      }
    }
  }

  // Cuts `rows` into runs of at most kMost, and calls body.operator()<length>(first row) for each.
  template <size_t kMost = kTileTokens, class Body>
  TRIGA_INLINE static void each_run(size_t rows, Body body, size_t first = 0) {
    for (; first + kMost <= rows; first += kMost) body.template operator()<kMost>(first);
    if constexpr (kMost > 1) each_run<kMost - 1>(rows, body, first);
  }

 private:
  // `series` is 2^x from -0.5 to 0.5.
  template <size_t kVectors, size_t kCount>
  TRIGA_INLINE static void exp2_by(F (&x)[kVectors], const float (&series)[kCount]) {
    constexpr float kBiasedRounder = kRounder + 127;
    F powers[kVectors];
    TRIGA_UNROLL
    for (size_t p = 0; p < kVectors; ++p) {
      const F shifted = x[p] + kBiasedRounder;
      x[p] -= shifted - kBiasedRounder;
      powers[p] = F(U(max(I(shifted), I(splat(kRounder)))) << 23U);
    }
    polynomial(x, series);
    TRIGA_UNROLL
    for (size_t p = 0; p < kVectors; ++p) x[p] *= powers[p];
  }

  template <class V, class Combine>
  TRIGA_INLINE static auto fold(V v, Combine combine) {
    if constexpr (sizeof(V) == 64) {
      return fold(combine(__builtin_shufflevector(v, v, 0, 1, 2, 3, 4, 5, 6, 7),
                          __builtin_shufflevector(v, v, 8, 9, 10, 11, 12, 13, 14, 15)),
                  combine);
    } else if constexpr (sizeof(V) == 32) {
      return fold(
          combine(__builtin_shufflevector(v, v, 0, 1, 2, 3), __builtin_shufflevector(v, v, 4, 5, 6, 7)),
          combine);
    } else {
      v = combine(v, __builtin_shufflevector(v, v, 2, 3, 0, 1));
      return combine(v, __builtin_shufflevector(v, v, 1, 0, 3, 2))[0];
    }
  }
};

}  // namespace triga::cpu
