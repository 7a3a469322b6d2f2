// NEON with smmla, which multiplies two rows of eight int8 by two others: twice the work of an sdot.
#include "devices/cpu/isa/dotprod.h"
#include "devices/cpu/kernels/make_table.h"

namespace triga::cpu {
namespace {

struct Native;

struct I8mm : DotProd<Native> {
  // Tokens go in pairs. An odd one takes sdot, whose integers are the same.
  template <int kMaxCode, size_t kTokens, size_t kPanels, class Weights, class Activations>
  TRIGA_INLINE static void add_dots(I (&dots)[kTokens][kPanels], const Weights (&weights)[kPanels],
                                    const Activations* x) {
    if constexpr (kTokens % 2 != 0) {
      DotProd::add_dots<kMaxCode>(dots, weights, x);
    } else {
      static_assert(kMaxCode <= INT8_MAX);
      TRIGA_UNROLL
      for (size_t t = 0; t < kTokens; t += 2) {
        transpose(dots[t], dots[t + 1]);
        add_pair(dots[t], dots[t + 1], weights, x[t].codes, x[t + 1].codes);
        transpose(dots[t], dots[t + 1]);
      }
    }
  }

 private:
  // Exchanges a's high half and b's low half. That turns the four rows of two tokens into smmla's squares of
  // two tokens by two rows, and back.
  TRIGA_INLINE static void transpose(I& a, I& b) {
    const I lows = I(vzip1q_s64(int64x2_t(a), int64x2_t(b)));
    b = I(vzip2q_s64(int64x2_t(a), int64x2_t(b)));
    a = lows;
  }

  template <size_t kPanels>
  TRIGA_INLINE static void transpose(I (&a)[kPanels], I (&b)[kPanels]) {
    TRIGA_UNROLL
    for (size_t p = 0; p < kPanels; ++p) transpose(a[p], b[p]);
  }

  // low_rows, high_rows: the squares of a panel's lanes 0 and 1, and of 2 and 3.
  template <size_t kPanels, class Weights, size_t kValues>
  TRIGA_INLINE static void add_pair(I (&low_rows)[kPanels], I (&high_rows)[kPanels],
                                    const Weights (&weights)[kPanels], const int8_t (&first)[kValues],
                                    const int8_t (&second)[kValues]) {
    TRIGA_UNROLL
    for (size_t at = 0; at < kValues; at += 16) {
      I eights[2] = {I(vld1q_s8(first + at)), I(vld1q_s8(second + at))};
      transpose(eights[0], eights[1]);
      TRIGA_UNROLL
      for (size_t i = 0; i < 2; ++i) {
        TRIGA_UNROLL
        for (size_t p = 0; p < kPanels; ++p) {
          // Two quads make eight columns of each row. The zips are hoisted out of the loop over tokens.
          const U* quads = weights[p].codes + at / 4 + 2 * i;
          const auto tokens = int8x16_t(eights[i]);
          low_rows[p] = vmmlaq_s32(low_rows[p], tokens, int8x16_t(vzip1q_u32(quads[0], quads[1])));
          high_rows[p] = vmmlaq_s32(high_rows[p], tokens, int8x16_t(vzip2q_u32(quads[0], quads[1])));
        }
      }
    }
  }
};

}  // namespace

constinit const KernelTable i8mm_kernels = make_kernel_table<I8mm>("i8mm");

}  // namespace triga::cpu
