// AVX-512 with VNNI, and the same with BF16.
#pragma once

#include "devices/cpu/isa/x86_intrinsics.h"
#include "devices/cpu/kernels/simd.h"

namespace triga::cpu {

// Tag: a type of the including file, which keeps its copy of the kernels apart from any other.
template <class Tag>
struct Avx512 {
  static constexpr size_t kLanes = 16;
  static constexpr size_t kRegisters = 32;
  static constexpr size_t kDotChains = 8;
  static constexpr int kByteBias = 128;
  using F [[gnu::vector_size(64)]] = float;
  using I [[gnu::vector_size(64)]] = int32_t;
  using U [[gnu::vector_size(64)]] = uint32_t;

  TRIGA_INLINE static F fma(F a, F b, F c) { return _mm512_fmadd_ps(a, b, c); }

  TRIGA_INLINE static F load_f16(const uint16_t* from) {
    return _mm512_cvtph_ps(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(from)));
  }

  TRIGA_INLINE static void store_f16(uint16_t* to, F values) {
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), _mm512_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT));
  }

  TRIGA_INLINE static U look_up(const uint8_t (&table)[16], U codes) {
    const __m128i entries = _mm_loadu_si128(reinterpret_cast<const __m128i*>(table));
    return U(_mm512_shuffle_epi8(_mm512_broadcast_i32x4(entries), __m512i(codes)));
  }

  TRIGA_INLINE static I load_i8(const int8_t* from) {
    return I(_mm512_cvtepi8_epi32(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from))));
  }

  TRIGA_INLINE static void store_i8(int8_t* to, I values) {
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to), _mm512_cvtepi32_epi8(__m512i(values)));
  }

  template <int kMaxCode>
  TRIGA_INLINE static void dot_quad(I& sum, U codes, I four, DotProgress<I>) {
    sum = I(_mm512_dpbusd_epi32(__m512i(sum), __m512i(codes), __m512i(four)));
  }
};

template <class Tag>
struct Avx512Bf16 : Avx512<Tag> {
  using typename Avx512<Tag>::F;
  using typename Avx512<Tag>::U;

  TRIGA_INLINE static F dot_bf16(F sum, U a, U b) { return _mm512_dpbf16_ps(sum, __m512bh(a), __m512bh(b)); }
};

}  // namespace triga::cpu
