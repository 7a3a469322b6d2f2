// NEON with sdot, as on the Cortex-A55 and A76 and their successors.
#pragma once

#include "devices/cpu/isa/neon.h"

namespace triga::cpu {

template <class Tag>
struct DotProd : Neon<Tag> {
  using typename Neon<Tag>::I;
  static constexpr size_t kDotChains = 8;

  // sdot takes its quad of activations from any lane of a register, so one load serves four quads.
  template <int kMaxCode, size_t kTokens, size_t kPanels, class Weights, class Activations>
  TRIGA_INLINE static void add_dots(I (&dots)[kTokens][kPanels], const Weights (&weights)[kPanels],
                                    const Activations* x) {
    static_assert(kMaxCode <= INT8_MAX);
    TRIGA_UNROLL
    for (size_t quad = 0; quad < sizeof x->codes / 4; quad += 4) {
      int8x16_t sixteen[kTokens];
      TRIGA_UNROLL
      for (size_t t = 0; t < kTokens; ++t) sixteen[t] = vld1q_s8(x[t].codes + 4 * quad);
      add_lane<0>(dots, weights, quad, sixteen);
      add_lane<1>(dots, weights, quad, sixteen);
      add_lane<2>(dots, weights, quad, sixteen);
      add_lane<3>(dots, weights, quad, sixteen);
    }
  }

 private:
  template <int kLane, size_t kTokens, size_t kPanels, class Weights>
  TRIGA_INLINE static void add_lane(I (&dots)[kTokens][kPanels], const Weights (&weights)[kPanels],
                                    size_t first_quad, const int8x16_t (&x)[kTokens]) {
    TRIGA_UNROLL
    for (size_t t = 0; t < kTokens; ++t) {
      TRIGA_UNROLL
      for (size_t p = 0; p < kPanels; ++p) {
        dots[t][p] =
            vdotq_laneq_s32(dots[t][p], int8x16_t(weights[p].codes[first_quad + kLane]), x[t], kLane);
        asm("" : "+w"(dots[t][p]));  // keeps the sums interleaved, which a core that issues in order needs
      }
    }
  }
};

}  // namespace triga::cpu
