// Arithmetic that several kernels share.
#pragma once

#include "devices/gpu/kernels/combination.h"
#include "devices/gpu/kernels/common.h"

namespace triga::gpu {

// Powers of two that take activations into the range of F16, the largest to just under 2^15, and back.
struct RangeShift {
  float in;
  float out;

  TRIGA_DEVICE explicit RangeShift(float largest) {
    const uint32_t exponent = greatest(bits_of(largest) >> 23 & 0xffU, 15U);
    in = float_of((268 - exponent) << 23);
    out = float_of((exponent - 14) << 23);
  }

  TRIGA_DEVICE Vector<Pair, 2> narrow(const Floats& x) const {
    return {{pair_of(x[0] * in, x[1] * in), pair_of(x[2] * in, x[3] * in)}};
  }
};

// A sum that overflowed must not turn its row into zeros.
TRIGA_DEVICE float inverse_rms(float squares, int count, float epsilon) {
  return squares == INFINITY ? NAN : inverse_root(fmaf(squares, 1 / static_cast<float>(count), epsilon));
}

// Not for kFirst. GELU's tanh form is a sigmoid too, of a cubic.
TRIGA_DEVICE float combine(Combination how, float a, float b) {
  if (how == Combination::kAdd) return a + b;
  if (how == Combination::kMultiply) return a * b;
  const float z = how == Combination::kGeGlu ? 1.5957691216F * fmaf(0.044715F * a * a, a, a) : a;
  return (how == Combination::kSigmoidGate ? 1 : a) / (1 + expf(-z)) * b;
}

// Not for kNone. Far below zero, erfc keeps the digits that 1 + erf would lose.
TRIGA_DEVICE float activate(Activation how, float x) {
  return how == Activation::kGelu ? 0.5F * x * erfcf(x * -0.70710678119F)
                                  : combine(Combination::kGeGlu, x, 1);
}

}  // namespace triga::gpu
