// AVX2 with FMA and F16C, and the same with AVX-VNNI.
#pragma once

#include "devices/cpu/isa/x86_intrinsics.h"
#include "devices/cpu/kernels/simd.h"

namespace triga::cpu {

// Tag: a type of the including file, which keeps its copy of the kernels apart from any other.
template <class Tag>
struct Avx2 {
  static constexpr size_t kLanes = 8;
  static constexpr size_t kRegisters = 16;
  static constexpr size_t kDotChains = 2;
  static constexpr int kByteBias = 0;  // two products of a full byte would saturate vpmaddubsw
  using F [[gnu::vector_size(32)]] = float;
  using I [[gnu::vector_size(32)]] = int32_t;
  using U [[gnu::vector_size(32)]] = uint32_t;

  TRIGA_INLINE static F fma(F a, F b, F c) { return _mm256_fmadd_ps(a, b, c); }

  static constexpr bool rereads_weights(int max_code) { return max_code != kSignedCodes; }

  // Keeps a sum in its register, in a loop that needs all sixteen and where g++ would spill some.
  TRIGA_INLINE static void pin(F& sum) { asm volatile("" : "+x"(sum)); }

  TRIGA_INLINE static F load_f16(const uint16_t* from) {
    return _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from)));
  }

  TRIGA_INLINE static void store_f16(uint16_t* to, F values) {
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to), _mm256_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT));
  }

  TRIGA_INLINE static U look_up(const uint8_t (&table)[16], U codes) {
    const __m128i entries = _mm_loadu_si128(reinterpret_cast<const __m128i*>(table));
    return U(_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(entries), __m256i(codes)));
  }

  TRIGA_INLINE static I load_i8(const int8_t* from) { return I(_mm256_cvtepi8_epi32(_mm_loadu_si64(from))); }

  TRIGA_INLINE static void store_i8(int8_t* to, I values) {
    const __m128i words = _mm_packs_epi32(_mm256_castsi256_si128(__m256i(values)),
                                          _mm256_extracti128_si256(__m256i(values), 1));
    _mm_storeu_si64(to, _mm_packs_epi16(words, words));
  }

  // Sums stay in 16 bits for as many quads as cannot overflow them, which saves a multiply for each.
  template <int kMaxCode>
  TRIGA_INLINE static void dot_quad(I& sum, U codes, I four, DotProgress<I> at) {
    constexpr size_t kQuadsInWords = INT16_MAX / (2 * 127 * (kMaxCode == kSignedCodes ? 128 : kMaxCode));
    auto weights = __m256i(codes);
    auto activations = __m256i(four);
    if constexpr (kMaxCode == kSignedCodes) {  // the first factor must be unsigned: move its sign over
      activations = _mm256_sign_epi8(activations, weights);
      weights = _mm256_abs_epi8(weights);
    }
    __m256i words = _mm256_maddubs_epi16(weights, activations);
    if (at.quad % kQuadsInWords != 0) words = _mm256_add_epi16(words, __m256i(at.partial));
    if ((at.quad + 1) % kQuadsInWords == 0 || at.quad + 1 == at.quads) {
      sum += I(_mm256_madd_epi16(words, _mm256_set1_epi16(1)));
      asm volatile("" : "+x"(sum));  // keeps the compiler from reordering the sums, which spills registers
    } else {
      asm volatile("" : "+x"(words));
      at.partial = I(words);
    }
  }
};

template <class Tag>
struct AvxVnni : Avx2<Tag> {
  using typename Avx2<Tag>::I;
  using typename Avx2<Tag>::U;
  static constexpr size_t kDotChains = 4;
  static constexpr int kByteBias = 128;

  template <int kMaxCode>
  TRIGA_INLINE static void dot_quad(I& sum, U codes, I four, DotProgress<I>) {
    sum = I(_mm256_dpbusd_avx_epi32(__m256i(sum), __m256i(codes), __m256i(four)));
  }
};

}  // namespace triga::cpu
