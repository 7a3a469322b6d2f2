// The limits that the other kernels are measured against.
#pragma once

#include "devices/cpu/kernel_table.h"
#include "devices/cpu/kernels/packed_block.h"

namespace triga::cpu {

template <class S>
struct Probes {
  using F = typename S::F;
  using I = typename S::I;
  using U = typename S::U;
  static constexpr size_t kChains = S::kRegisters * 3 / 4;

  static constexpr ProbeKernels kernels() {
    ProbeKernels probes{read_memory, float_math, int8_math, nullptr};
    if constexpr (requires { &S::dot_bf16; }) probes.bf16_math = bf16_math;
    return probes;
  }

  // The compiler must take `value` to have been read and changed.
  template <class T>
  TRIGA_INLINE static void hide(T& value) {
    asm volatile("" : "+m"(value));
  }

  // In the pattern of a decode: a stream for each panel of a tile.
  static void read_memory(const std::byte* memory, size_t bytes) {
    const size_t stream = bytes / kTilePanels;
    U sum{};
    for (const std::byte* line = memory; line != memory + stream; line += 64) {
      TRIGA_UNROLL
      for (size_t i = 0; i < kTilePanels; ++i) {
        __builtin_prefetch(line + i * stream + 1024);
        TRIGA_UNROLL
        for (size_t at = 0; at < 64; at += sizeof sum) sum += S::template load<U>(line + i * stream + at);
      }
    }
    U kept = sum;
    hide(kept);
  }

  template <class Operand, class Step>
  TRIGA_INLINE static size_t repeat(size_t rounds, Step step) {
    struct {
      Operand operand;
      F sums[kChains];
    } state{};
    hide(state);
    auto local = state;
    for (size_t round = 0; round < rounds; ++round) {
      TRIGA_UNROLL
      for (size_t i = 0; i < kChains / 2; ++i) {
        local.sums[2 * i] = step(local.sums[2 * i], local.operand);
        local.sums[2 * i + 1] = step(local.sums[2 * i + 1], local.operand);
      }
    }
    state = local;
    hide(state);
    return rounds * kChains * S::kLanes * 2;
  }

  static size_t float_math(size_t rounds) {
    return repeat<F>(rounds, [](F sum, F x) { return S::fma(sum, x, x); });
  }

  static size_t bf16_math(size_t rounds) {
    return 2 * repeat<U>(rounds, [](F sum, U x) { return S::dot_bf16(sum, x, x); });
  }

  // Four-bit codes, which are the fastest, with no unpacking and no scales.
  static size_t int8_math(size_t rounds) {
    constexpr size_t kPanels = S::kRegisters / 16;
    // x86's VNNI adds into its sum with a latency of up to five cycles, so these endless sums need more
    // chains than a kernel's short ones do. Half a group of weights leaves registers for them.
    constexpr bool kLongLatency = S::kByteBias != 0 && S::kDotChains > 2;
    constexpr size_t kValues = kLongLatency ? 16 : 32;
    constexpr size_t kTokens = kLongLatency ? 10 : S::kDotChains / kPanels;
    struct {
      int8_t codes[kValues];
    } x[kTokens] = {};
    struct {
      WeightGroup<S, kValues> weights[kPanels];
      I dots[kTokens][kPanels];
    } state{};
    hide(state);
    auto local = state;
    for (size_t round = 0; round < rounds; ++round) {
      hide(x);
      S::template add_dots<15>(local.dots, local.weights, x);
    }
    state = local;
    hide(state);
    return rounds * kTokens * kPanels * S::kLanes * kValues * 2;
  }
};

}  // namespace triga::cpu
