// The compiler's generic 128-bit vectors, for any little-endian CPU.
#include "base/float16.h"
#include "devices/cpu/kernels/make_table.h"

namespace triga::cpu {
namespace {

struct Portable {
  static constexpr size_t kLanes = 4;
  static constexpr size_t kRegisters = 16;
  static constexpr size_t kDotChains = 2;
  static constexpr int kByteBias = 128;
  using F [[gnu::vector_size(16)]] = float;
  using I [[gnu::vector_size(16)]] = int32_t;
  using U [[gnu::vector_size(16)]] = uint32_t;
  using U8 [[gnu::vector_size(16)]] = uint8_t;
  using I16 [[gnu::vector_size(16)]] = int16_t;
  using U16 [[gnu::vector_size(16)]] = uint16_t;

  TRIGA_INLINE static F fma(F a, F b, F c) { return a * b + c; }

  TRIGA_INLINE static F load_f16(const uint16_t* from) {
    const U half = {from[0], from[1], from[2], from[3]};
    const auto magnitude = I(half & 0x7fffU);
    const I rebiased = (magnitude << 13) + ((127 - 15) << 23);
    const I normal = magnitude >= 0x7c00 ? rebiased | 0x7f800000 : rebiased;
    const auto subnormal = I(__builtin_convertvector(magnitude, F) * 0x1p-24F);
    return F(U(magnitude < 0x0400 ? subnormal : normal) | (half & 0x8000U) << 16U);
  }

  TRIGA_INLINE static void store_f16(uint16_t* to, F values) {
    for (size_t i = 0; i < kLanes; ++i) to[i] = float_to_f16(values[i]);
  }

  TRIGA_INLINE static U look_up(const uint8_t (&table)[16], U codes) {
    auto bytes = U8(codes);
    for (size_t i = 0; i < sizeof bytes; ++i) bytes[i] = table[bytes[i]];
    return U(bytes);
  }

  TRIGA_INLINE static I load_i8(const int8_t* from) { return I{from[0], from[1], from[2], from[3]}; }

  TRIGA_INLINE static void store_i8(int8_t* to, I values) {
    for (size_t i = 0; i < kLanes; ++i) to[i] = static_cast<int8_t>(values[i]);
  }

  // A byte times an int8 fits in 16 bits, where every CPU has a vector multiply.
  template <int kMaxCode>
  TRIGA_INLINE static void dot_quad(I& sum, U codes, I four, DotProgress<I>) {
    sum += widened_pairs((U16(codes) & 0xff) * U16(I16(U16(four) << 8) >> 8));
    sum += widened_pairs((U16(codes) >> 8) * U16(I16(four) >> 8));
  }

  TRIGA_INLINE static I widened_pairs(U16 products) {
    return (I(U(products) << 16U) >> 16) + (I(products) >> 16);
  }
};

}  // namespace

constinit const KernelTable portable_kernels = make_kernel_table<Portable>("portable");

}  // namespace triga::cpu
