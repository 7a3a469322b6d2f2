// The AVX-512 kernels, from their own source, for a CPU that has only AVX2. The compiler splits their
// 512-bit vectors, and the six intrinsics that they call are replaced here by what Intel's manual says.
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

template <class Result, class To, class From, class Vector>
[[gnu::noinline]] Result convert_lanes(const Vector& vector) {
  const auto from = as<Lanes<From>>(vector);
  Lanes<To> to{};
  for (int i = 0; i < 16; ++i) to.at[i] = static_cast<To>(+from.at[i]);
  return as<Result>(to);
}

[[gnu::noinline]] __m512i dot_of_bytes(const __m512i& start, const __m512i& unsigned_bytes,
                                       const __m512i& signed_bytes) {
  auto sums = as<Lanes<int32_t>>(start);
  const auto a = as<Lanes<uint8_t, 64>>(unsigned_bytes);
  const auto b = as<Lanes<int8_t, 64>>(signed_bytes);
  for (int i = 0; i < 64; ++i) sums.at[i / 4] += a.at[i] * b.at[i];
  return as<__m512i>(sums);
}

}  // namespace

#undef _mm512_cvtps_ph
#define _mm512_fmadd_ps fused_multiply_add
#define _mm512_cvtph_ps widen_halves
#define _mm512_cvtps_ph(floats, rounding) narrow_to_halves<rounding>(floats)
#define _mm512_cvtepi8_epi32 convert_lanes<__m512i, int32_t, int8_t>
#define _mm512_cvtepi32_epi8 convert_lanes<__m128i, int8_t, int32_t>
#define _mm512_dpbusd_epi32 dot_of_bytes

#include "devices/cpu/isa/avx512.h"
#include "devices/cpu/kernels/make_table.h"

namespace triga::test {
namespace {

struct Emulated;

}  // namespace

extern constinit const cpu::KernelTable emulated_avx512_kernels =
    cpu::make_kernel_table<cpu::Avx512<Emulated>>("avx512_emulated");

}  // namespace triga::test
