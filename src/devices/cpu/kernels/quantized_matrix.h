// Matrix products with quantised weights: one skeleton for every format, for decode and prefill alike.
//
// Activations are rounded to int8 in the weights' own groups. A group of weights is unpacked into registers
// once and stays there while the chunk's tokens pass it; each token's exact integer dot product is scaled
// and added to its f32 sum.
#pragma once

#include <type_traits>

#include "devices/cpu/kernel_table.h"
#include "devices/cpu/kernels/packed_block.h"

namespace triga::cpu {

template <class S, class Block>
struct QuantizedMatrix {
  using F = typename S::F;
  using I = typename S::I;
  using U = typename S::U;
  using Packed = PackedBlock<S, Block>;

  static constexpr size_t kGroupValues = Block::kGroupValues;
  static constexpr size_t kQuads = kGroupValues / 4;
  static constexpr size_t kGroupsPerBlock = Block::kValues / kGroupValues;
  static constexpr size_t kGroupBytes = sizeof(Packed) / kGroupsPerBlock;
  static constexpr size_t kPanelsAtOnce = S::kRegisters / 2 / kQuads;  // codes take half of the registers
  static constexpr size_t kTokensAtOnce = S::kDotChains / kPanelsAtOnce;
  static constexpr size_t kPrefetchBytes = 768;

  using Weights = WeightGroup<S, kGroupValues>;

  // One token's part of a group. A chunk is [groups][tokens] of these, in the order that they are read.
  struct Activations {
    int8_t codes[kGroupValues];  // -127 to 127
    float scale;
    // With a minimum, what to multiply it by. Without, the dot product's start value, which undoes kZero.
    std::conditional_t<HasMinimum<Block>, float, int32_t> correction;
  };

  static constexpr MatrixKernels kernels() {
    return {panel_bytes, pack_panel, unpack_row, token_bytes, prepare, multiply};
  }

  static size_t panel_bytes(size_t columns) { return columns / Block::kValues * sizeof(Packed); }
  static size_t token_bytes(size_t columns) { return columns / kGroupValues * sizeof(Activations); }

  static void pack_panel(const std::byte* const* rows, size_t columns, std::byte* panel) {
    for (size_t block = 0; block < columns / Block::kValues; ++block) {
      reinterpret_cast<Packed*>(panel)[block].pack(rows, block * sizeof(Block));
    }
  }

  TRIGA_INLINE static void unpack(const std::byte* panel, size_t group, Weights& weights) {
    reinterpret_cast<const Packed*>(panel)[group / kGroupsPerBlock].unpack(group % kGroupsPerBlock, weights);
  }

  static void unpack_row(const std::byte* panel, size_t lane, size_t columns, float* row) {
    for (size_t group = 0; group < columns / kGroupValues; ++group) {
      Weights weights{};
      unpack(panel, group, weights);
      for (size_t i = 0; i < kGroupValues; ++i) {
        const auto byte = static_cast<uint8_t>(weights.codes[i / 4][lane] >> (i % 4 * 8));
        const int code = Packed::kMaxCode == kSignedCodes ? (byte ^ 128) - 128 : byte - Packed::kZero;
        *row++ = weights.scale[lane] * static_cast<float>(code) + weights.minimum[lane];
      }
    }
  }

  static void prepare(const float* x, size_t tokens, size_t columns, size_t first_column, std::byte* chunk) {
    const size_t end = S::least(first_column + kColumnSpan, columns);
    for (size_t t = 0; t < tokens; ++t) {
      for (size_t column = first_column; column < end; column += kGroupValues) {
        quantize(x + t * columns + column,
                 reinterpret_cast<Activations*>(chunk)[column / kGroupValues * tokens + t]);
      }
    }
  }

  TRIGA_INLINE static void quantize(const float* x, Activations& out) {
    // Magnitudes are compared as integers, where NaN is the greatest: it reaches the scale and is not lost.
    I magnitudes{};
    TRIGA_UNROLL
    for (size_t at = 0; at < kGroupValues; at += S::kLanes) {
      magnitudes = S::max(magnitudes, S::template load<I>(x + at) & 0x7fffffff);
    }
    const auto largest = S::template bits<float>(S::max_of_lanes(magnitudes));
    const float inverse = largest > 1e-30F ? 127 / largest : 0;
    U sums{};
    TRIGA_UNROLL
    for (size_t at = 0; at < kGroupValues; at += S::kLanes) {
      const U codes = S::nearest_integer(S::load(x + at) * inverse);
      S::store_i8(out.codes + at, S::template bits<I>(codes));
      sums += codes;
    }
    const int sum = static_cast<int16_t>(S::sum_of_lanes(sums));  // bounded even if NaN gave wild codes
    out.scale = largest * (1.0F / 127);
    if constexpr (HasMinimum<Block>) {
      out.correction = out.scale * static_cast<float>(sum);
    } else {
      out.correction = -Packed::kZero * sum;
    }
  }

  static void multiply(const Tile& tile, const std::byte* chunk, size_t tokens, float* sums) {
    const auto* x = reinterpret_cast<const Activations*>(chunk);
    if (tokens == 1) {
      float local[kTilePanels * S::kLanes] = {};  // in registers
      multiply_tile(tile, x, 1, local);
      std::memcpy(sums, local, sizeof local);
    } else {
      std::memset(sums, 0, tokens * kTilePanels * sizeof(F));
      multiply_tile(tile, x, tokens, sums);
    }
  }

  TRIGA_INLINE static void multiply_tile(const Tile tile, const Activations* x, size_t tokens, float* sums) {
    for (size_t group = 0; group < tile.columns / kGroupValues; ++group, x += tokens) {
      TRIGA_UNROLL
      for (size_t first = 0; first < kTilePanels; first += kPanelsAtOnce) {
        Weights weights[kPanelsAtOnce];
        TRIGA_UNROLL
        for (size_t p = 0; p < kPanelsAtOnce; ++p) {
          const std::byte* panel = tile.first_panel + (first + p) * tile.panel_stride;
          TRIGA_UNROLL
          for (size_t line = 0; line < kGroupBytes; line += 64) {
            __builtin_prefetch(panel + group * kGroupBytes + line + kPrefetchBytes);
          }
          unpack(panel, group, weights[p]);
        }
        size_t t = 0;
        for (; t + kTokensAtOnce <= tokens; t += kTokensAtOnce) {
          accumulate<kTokensAtOnce>(weights, x + t, sums + (t * kTilePanels + first) * S::kLanes);
        }
        for (; t < tokens; ++t) accumulate<1>(weights, x + t, sums + (t * kTilePanels + first) * S::kLanes);
      }
    }
  }

  template <size_t kTokens>
  TRIGA_INLINE static void accumulate(const Weights (&weights)[kPanelsAtOnce], const Activations* x,
                                      float* sums) {
    I dots[kTokens][kPanelsAtOnce] = {};
    TRIGA_UNROLL
    for (size_t t = 0; t < kTokens; ++t) {
      TRIGA_UNROLL
      for (I& dot : dots[t]) {
        if constexpr (Packed::kZero != 0) dot = S::splat(x[t].correction);
      }
    }
    S::template add_dots<Packed::kMaxCode>(dots, weights, x);
    TRIGA_UNROLL
    for (size_t t = 0; t < kTokens; ++t) {
      const F scale = S::splat(x[t].scale);
      TRIGA_UNROLL
      for (size_t p = 0; p < kPanelsAtOnce; ++p) {
        float* slot = sums + (t * kTilePanels + p) * S::kLanes;
        F sum = S::fma(S::to_float(dots[t][p]), weights[p].scale * scale, S::load(slot));
        if constexpr (HasMinimum<Block>) sum = S::fma(weights[p].minimum, S::splat(x[t].correction), sum);
        S::store(slot, sum);
      }
    }
  }
};

}  // namespace triga::cpu
