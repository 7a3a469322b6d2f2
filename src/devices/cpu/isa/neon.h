// What every 64-bit ARM CPU has: Advanced SIMD, with FMA and conversions of F16.
#pragma once

#include <arm_neon.h>

#include "devices/cpu/kernels/simd.h"

namespace triga::cpu {

// Tag: a type of the including file, which keeps its copy of the kernels apart from any other.
template <class Tag>
struct Neon {
  static constexpr size_t kLanes = 4;
  static constexpr size_t kRegisters = 32;
  static constexpr size_t kDotChains = 4;
  static constexpr int kByteBias = 0;  // both factors are signed
  using F [[gnu::vector_size(16)]] = float;
  using I [[gnu::vector_size(16)]] = int32_t;
  using U [[gnu::vector_size(16)]] = uint32_t;

  TRIGA_INLINE static F fma(F a, F b, F c) { return vfmaq_f32(c, a, b); }

  TRIGA_INLINE static F load_f16(const uint16_t* from) {
    return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(from)));
  }

  TRIGA_INLINE static void store_f16(uint16_t* to, F values) {
    vst1_u16(to, vreinterpret_u16_f16(vcvt_f16_f32(values)));
  }

  TRIGA_INLINE static U look_up(const uint8_t (&table)[16], U codes) {
    return U(vqtbl1q_u8(vld1q_u8(table), uint8x16_t(codes)));
  }

  template <int kCount>
  TRIGA_INLINE static U top_bits(U bytes) {
    return U(uint8x16_t(bytes) >> (8 - kCount));
  }

  TRIGA_INLINE static I load_i8(const int8_t* from) {
    int32_t four = 0;
    std::memcpy(&four, from, sizeof four);
    return vmovl_s16(vget_low_s16(vmovl_s8(vreinterpret_s8_s32(vdup_n_s32(four)))));
  }

  TRIGA_INLINE static void store_i8(int8_t* to, I values) {
    const uint8x16_t low_bytes = {0, 4, 8, 12};
    const int8x16_t narrowed = vqtbl1q_s8(int8x16_t(values), low_bytes);
    std::memcpy(to, &narrowed, kLanes);
  }

  template <int kMaxCode, size_t kTokens, size_t kPanels, class Weights, class Activations>
  TRIGA_INLINE static void add_dots(I (&dots)[kTokens][kPanels], const Weights (&weights)[kPanels],
                                    const Activations* x) {
    TRIGA_UNROLL
    for (size_t t = 0; t < kTokens; ++t) add_token_dots<kMaxCode>(dots[t], weights, x[t].codes);
  }

 private:
  // Each of a vector's sixteen products has a 16-bit sum of its own, which is widened only when one more
  // quad could overflow it: after two quads of full bytes, and never within a group of four or five bits.
  template <int kMaxCode, size_t kPanels, class Weights, size_t kValues>
  TRIGA_INLINE static void add_token_dots(I (&dots)[kPanels], const Weights (&weights)[kPanels],
                                          const int8_t (&x)[kValues]) {
    static_assert(kMaxCode <= INT8_MAX);
    constexpr size_t kQuads = kValues / 4;
    constexpr size_t kProductsInWord = INT16_MAX / (127 * (kMaxCode == kSignedCodes ? 128 : kMaxCode));

    int16x8_t words[kPanels][2];  // lanes 0 and 1, then 2 and 3, with four sums each
    int32x4_t wide[kPanels][2];   // the same lanes, with two sums each
    TRIGA_UNROLL
    for (size_t quad = 0; quad < kQuads; ++quad) {
      int32_t four_bytes = 0;
      std::memcpy(&four_bytes, x + 4 * quad, sizeof four_bytes);
      const auto four = int8x16_t(vdupq_n_s32(four_bytes));
      TRIGA_UNROLL
      for (size_t p = 0; p < kPanels; ++p) {
        const auto codes = int8x16_t(weights[p].codes[quad]);
        if (quad % kProductsInWord == 0) {
          words[p][0] = vmull_s8(vget_low_s8(codes), vget_low_s8(four));
          words[p][1] = vmull_high_s8(codes, four);
        } else {
          words[p][0] = vmlal_s8(words[p][0], vget_low_s8(codes), vget_low_s8(four));
          words[p][1] = vmlal_high_s8(words[p][1], codes, four);
        }
        if ((quad + 1) % kProductsInWord != 0 && quad + 1 != kQuads) continue;
        TRIGA_UNROLL
        for (size_t half = 0; half < 2; ++half) {
          wide[p][half] = quad < kProductsInWord ? vpaddlq_s16(words[p][half])
                                                 : vpadalq_s16(wide[p][half], words[p][half]);
        }
      }
    }
    TRIGA_UNROLL
    for (size_t p = 0; p < kPanels; ++p) {
      if constexpr (2 * kQuads <= kProductsInWord) {  // there is room to add neighbours before widening
        dots[p] = vpadalq_s16(dots[p], vpaddq_s16(words[p][0], words[p][1]));
      } else {
        dots[p] += vpaddq_s32(wide[p][0], wide[p][1]);
      }
    }
  }
};

}  // namespace triga::cpu
