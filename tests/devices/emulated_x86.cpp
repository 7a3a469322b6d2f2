// The AVX-VNNI and AVX-512 kernels, from their own source, for a CPU that has only AVX2. The compiler splits
// 512-bit vectors, and the few intrinsics that they call are replaced here by what Intel's manual says.
#include <cstdint>

#include "devices/cpu/isa/x86_intrinsics.h"

namespace {

template <class Lane, int kLanes = 16>
struct Lanes {
  Lane at[kLanes];
};

template <class To, class From>
To as(const From& from) {
  return __builtin_bit_cast(To, from);
}

struct FloatHalves {
  __m256 low;
  __m256 high;
};

struct HalfHalves {
  __m128i low;
  __m128i high;
};

[[gnu::noinline]] __m512 fused_multiply_add(const __m512& a, const __m512& b, const __m512& c) {
  const auto x = as<FloatHalves>(a);
  const auto y = as<FloatHalves>(b);
  const auto z = as<FloatHalves>(c);
  return as<__m512>(
      FloatHalves{_mm256_fmadd_ps(x.low, y.low, z.low), _mm256_fmadd_ps(x.high, y.high, z.high)});
}

[[gnu::noinline]] __m512 widen_halves(__m256i halves) {
  const auto x = as<HalfHalves>(halves);
  return as<__m512>(FloatHalves{_mm256_cvtph_ps(x.low), _mm256_cvtph_ps(x.high)});
}

template <int kRounding>
[[gnu::noinline]] __m256i narrow_to_halves(const __m512& floats) {
  const auto x = as<FloatHalves>(floats);
  return as<__m256i>(HalfHalves{_mm256_cvtps_ph(x.low, kRounding), _mm256_cvtps_ph(x.high, kRounding)});
}

[[gnu::noinline]] __m128i narrow_to_bytes(const __m512i& vector) {
  const auto from = as<Lanes<int32_t>>(vector);
  Lanes<int8_t> to{};
  for (int i = 0; i < 16; ++i) to.at[i] = static_cast<int8_t>(from.at[i]);
  return as<__m128i>(to);
}

[[gnu::noinline]] __m512i widen_bytes(__m128i vector) {
  const auto from = as<Lanes<int8_t>>(vector);
  Lanes<int32_t> to{};
  for (int i = 0; i < 16; ++i) to.at[i] = int32_t{from.at[i]};
  return as<__m512i>(to);
}

template <class Vector>
[[gnu::noinline]] Vector dot_of_bytes(const Vector& start, const Vector& unsigned_bytes,
                                      const Vector& signed_bytes) {
  constexpr int kBytes = sizeof(Vector);
  auto sums = as<Lanes<int32_t, kBytes / 4>>(start);
  const auto a = as<Lanes<uint8_t, kBytes>>(unsigned_bytes);
  const auto b = as<Lanes<int8_t, kBytes>>(signed_bytes);
  for (int i = 0; i < kBytes; ++i) sums.at[i / 4] += a.at[i] * b.at[i];
  return as<Vector>(sums);
}

// The odd pair first. Unlike the instruction, it keeps subnormal numbers.
[[gnu::noinline]] __m512 dot_of_bf16(const __m512& start, const __m512i& first, const __m512i& second) {
  auto sums = as<Lanes<float>>(start);
  const auto a = as<Lanes<uint16_t, 32>>(first);
  const auto b = as<Lanes<uint16_t, 32>>(second);
  for (int i = 31; i >= 0; --i) {
    sums.at[i / 2] = __builtin_fmaf(as<float>(uint32_t{a.at[i]} << 16), as<float>(uint32_t{b.at[i]} << 16),
                                    sums.at[i / 2]);
  }
  return as<__m512>(sums);
}

struct Quarters {
  __m128i at[4];
};

__m512i repeat_quarter(__m128i quarter) {
  return as<__m512i>(Quarters{{quarter, quarter, quarter, quarter}});
}

[[gnu::noinline]] __m512i shuffle_bytes(const __m512i& tables, const __m512i& indices) {
  auto result = as<Quarters>(tables);
  for (int i = 0; i < 4; ++i) result.at[i] = _mm_shuffle_epi8(result.at[i], as<Quarters>(indices).at[i]);
  return as<__m512i>(result);
}

}  // namespace

#undef _mm512_cvtps_ph
#define __m512bh __m512i  // clang would convert its bf16 elements by a library call
#define _mm512_fmadd_ps fused_multiply_add
#define _mm512_cvtph_ps widen_halves
#define _mm512_cvtps_ph(floats, rounding) narrow_to_halves<rounding>(floats)
#define _mm512_cvtepi8_epi32 widen_bytes
#define _mm512_cvtepi32_epi8 narrow_to_bytes
#define _mm512_broadcast_i32x4 repeat_quarter
#define _mm512_shuffle_epi8 shuffle_bytes
#define _mm512_dpbusd_epi32 dot_of_bytes
#define _mm512_dpbf16_ps dot_of_bf16
#define _mm256_dpbusd_avx_epi32 dot_of_bytes

#include "devices/cpu/isa/avx2.h"
#include "devices/cpu/isa/avx512.h"
#include "devices/cpu/kernels/make_table.h"

namespace triga::test {
namespace {

struct Emulated;

}  // namespace

using cpu::KernelTable;
extern constinit const KernelTable emulated_avxvnni_kernels =
    cpu::make_kernel_table<cpu::AvxVnni<Emulated>>("avxvnni_emulated");
extern constinit const KernelTable emulated_avx512_kernels =
    cpu::make_kernel_table<cpu::Avx512<Emulated>>("avx512_emulated");
extern constinit const KernelTable emulated_avx512bf16_kernels =
    cpu::with_bf16_dots<cpu::Avx512Bf16<Emulated>, emulated_avx512_kernels>("avx512bf16_emulated");

}  // namespace triga::test
