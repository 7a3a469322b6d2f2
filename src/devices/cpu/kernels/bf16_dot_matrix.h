// BF16 weights on a CPU that multiplies pairs of bf16, at up to twice the rate of f32. Activations are
// rounded to bf16 for it, as they were in training; sums are f32.
#pragma once

#include "base/float16.h"
#include "devices/cpu/kernels/float_matrix.h"

namespace triga::cpu {

template <class S>
struct Bf16DotMatrix {
  using F = typename S::F;
  using U = typename S::U;
  using Layout = FloatMatrix<S, BF16Pair<S>>;

  static constexpr MatrixKernels kernels() {
    return {Layout::panel_bytes, Layout::pack_panel, Layout::unpack_row, token_bytes, prepare, multiply};
  }

  // A chunk is [tokens][token_bytes], padded as a chunk of floats is.
  static size_t token_bytes(size_t columns) { return ((columns + 31) / 32 + 1) * 64; }

  static void prepare(const float* const* x, size_t tokens, size_t columns, size_t first_column,
                      std::byte* chunk) {
    const size_t end = S::least(first_column + kColumnSpan, columns);
    for (size_t t = 0; t < tokens; ++t) {
      auto* row = reinterpret_cast<uint16_t*>(chunk + t * token_bytes(columns));
      for (size_t i = first_column; i < end; ++i) row[i] = float_to_bf16(x[t][i - first_column]);
      if (end == columns) row[columns] = 0;
    }
  }

  static void multiply(const Tile& tile, const std::byte* chunk, size_t tokens, float* sums) {
    S::each_run(tokens, [&]<size_t kTokens>(size_t first) {
      const std::byte* x = chunk + first * token_bytes(tile.columns);
      const auto ahead = Layout::template upcoming<kChunkTokens / S::kTileTokens>(
          tile, first / S::kTileTokens, {x + kTokens * token_bytes(tile.columns), 4 * kTokens});
      multiply_run<kTokens>(tile, x, ahead, sums + first * kTilePanels * S::kLanes);
    });
  }

  template <size_t kTokens>
  [[gnu::noinline]] static void multiply_run(const Tile& tile, const std::byte* x,
                                             typename Layout::Upcoming ahead, float* out) {
    static_assert(S::tile_vectors(kTokens) == kTilePanels);
    const std::byte* weights = tile.first_panel;
    const size_t stride = token_bytes(tile.columns);
    F sums[kTokens][kTilePanels] = {};
    for (size_t left = Layout::pairs(tile.columns); left != 0; --left, weights += sizeof(U), x += 4) {
      if constexpr (kTokens == S::kTileTokens) S::fetch_ahead(ahead.next, ahead.step);
      U loaded[kTilePanels];
      TRIGA_UNROLL
      for (size_t p = 0; p < kTilePanels; ++p) {
        __builtin_prefetch(weights + p * tile.panel_stride + Layout::kPrefetchBytes);
        loaded[p] = S::template load<U>(weights + p * tile.panel_stride);
      }
      TRIGA_UNROLL
      for (size_t t = 0; t < kTokens; ++t) {
        const U pair = S::template load<uint32_t>(x + t * stride) + U{};
        TRIGA_UNROLL
        for (size_t p = 0; p < kTilePanels; ++p) sums[t][p] = S::dot_bf16(sums[t][p], loaded[p], pair);
      }
    }
    TRIGA_UNROLL
    for (size_t t = 0; t < kTokens; ++t) {
      TRIGA_UNROLL
      for (size_t p = 0; p < kTilePanels; ++p) S::store(out + (t * kTilePanels + p) * S::kLanes, sums[t][p]);
    }
  }
};

}  // namespace triga::cpu
