// Matrix products with F32, F16 or BF16 weights, which stay at their width in memory and are widened as
// they are loaded. Activations and sums are f32.
#pragma once

#include <type_traits>

#include "devices/cpu/kernel_table.h"
#include "devices/cpu/kernels/simd.h"
#include "devices/cpu/kernels/transpose.h"

namespace triga::cpu {

// A panel is a run of column pairs. A format says where a lane's value lies in a pair, and loads a column.
template <class S>
struct F32Pair {
  float values[2][S::kLanes];

  TRIGA_INLINE float& at(size_t column, size_t lane) { return values[column][lane]; }
  TRIGA_INLINE typename S::F load(size_t column) const { return S::load(values[column]); }
};

template <class S>
struct F16Pair {
  uint16_t values[2][S::kLanes];

  TRIGA_INLINE uint16_t& at(size_t column, size_t lane) { return values[column][lane]; }
  TRIGA_INLINE typename S::F load(size_t column) const { return S::load_f16(values[column]); }

  // From [lane][column].
  TRIGA_INLINE void separate_columns() {
    const auto both = S::template load<typename S::U>(values);
    for (size_t lane = 0; lane < S::kLanes; ++lane) {
      values[0][lane] = static_cast<uint16_t>(both[lane]);
      values[1][lane] = static_cast<uint16_t>(both[lane] >> 16U);
    }
  }
};

template <class S>
struct BF16Pair {
  uint16_t values[S::kLanes][2];  // both in one lane, so that a shift or a mask widens either

  TRIGA_INLINE uint16_t& at(size_t column, size_t lane) { return values[lane][column]; }
  TRIGA_INLINE typename S::F load(size_t column) const {
    const auto both = S::template load<typename S::U>(values);
    return S::template bits<typename S::F>(column == 0 ? both << 16U : both & 0xffff0000U);
  }
};

template <class S, class Pair>
struct FloatMatrix {
  using F = typename S::F;
  static constexpr size_t kPrefetchBytes = 512;

  static constexpr MatrixKernels kernels() {
    return {panel_bytes, pack_panel, unpack_row, token_bytes, prepare, multiply, multiply_floats};
  }

  static size_t pairs(size_t columns) { return (columns + 1) / 2; }
  static size_t panel_bytes(size_t columns) { return pairs(columns) * sizeof(Pair); }

  static void pack_panel(const std::byte* const* rows, size_t columns, std::byte* panel) {
    auto* pair = reinterpret_cast<Pair*>(panel);
    constexpr size_t kSize = sizeof pair->at(0, 0);
    constexpr size_t kWords = 16;  // a cache line of each row
    constexpr size_t kColumns = kWords * 4 / kSize;
    size_t column = 0;
    for (; column + kColumns <= columns; column += kColumns, pair += kColumns / 2) {
      transpose_words<S, kWords>(rows, column * kSize, pair);  // which is all there is to F32 and BF16
      if constexpr (std::is_same_v<Pair, F16Pair<S>>) {
        for (size_t i = 0; i < kWords; ++i) pair[i].separate_columns();
      }
    }
    for (size_t i = 0; column < columns; ++column, ++i) {
      if (i % 2 == 0) pair[i / 2] = {};
      for (size_t lane = 0; lane < S::kLanes; ++lane)
        std::memcpy(&pair[i / 2].at(i % 2, lane), rows[lane] + column * kSize, kSize);
    }
  }

  static void unpack_row(const std::byte* panel, size_t lane, size_t columns, float* row) {
    const auto* pair = reinterpret_cast<const Pair*>(panel);
    for (size_t column = 0; column < columns; ++column) row[column] = pair[column / 2].load(column % 2)[lane];
  }

  // A chunk is [tokens][token_floats]. The padding holds the 0 that completes an odd row's last pair, and
  // keeps rows of a power of two out of the same cache sets.
  static size_t token_floats(size_t columns) { return (columns + 15) / 16 * 16 + 16; }
  static size_t token_bytes(size_t columns) { return token_floats(columns) * sizeof(float); }

  static void prepare(const float* const* x, size_t tokens, size_t columns, size_t first_column,
                      std::byte* chunk) {
    const size_t count = S::least(kColumnSpan, columns - first_column);
    for (size_t t = 0; t < tokens; ++t) {
      float* row = reinterpret_cast<float*>(chunk) + t * token_floats(columns);
      std::memcpy(row + first_column, x[t], count * sizeof(float));
      if (first_column + count == columns) row[columns] = 0;
    }
  }

  // What a run brings into cache, a step for each pair of columns.
  struct Upcoming {
    const std::byte* next;
    size_t step;
  };

  // Without a hint, the tokens of the next run. With one, a share of the next tile for each of a chunk's
  // kPasses passes over this one: only the first has to wait for memory, so the others may as well use it.
  template <size_t kPasses>
  TRIGA_INLINE static Upcoming upcoming(const Tile& tile, size_t pass, Upcoming tokens) {
    if (!tile.fetches_next) return tokens;
    constexpr size_t kStep = sizeof(Pair) * kTilePanels / kPasses;
    const std::byte* panel =
        tile.first_panel + pass % kTilePanels * tile.panel_stride + panel_bytes(tile.columns);
    return {panel + pass / kTilePanels * pairs(tile.columns) * kStep, kStep};
  }

  static void multiply(const Tile& tile, const std::byte* chunk, size_t tokens, float* sums) {
    multiply_floats(tile, reinterpret_cast<const float*>(chunk), token_floats(tile.columns), tokens, sums);
  }

  [[gnu::noinline]] static void multiply_floats(const Tile& tile, const float* x, size_t stride,
                                                size_t tokens, float* sums) {
    S::each_run(tokens, [&]<size_t kTokens>(size_t first) {
      constexpr size_t kPanels = S::tile_vectors(kTokens);
      for (size_t panel = 0; panel < kTilePanels; panel += kPanels) {
        constexpr size_t kTurns = kTilePanels / kPanels;
        const auto* later = reinterpret_cast<const std::byte*>(x + (first + kTokens) * stride);
        const Upcoming ahead = upcoming<kChunkTokens / S::kTileTokens * kTurns>(
            tile, first / S::kTileTokens * kTurns + panel / kPanels, {later, 2 * kTokens * sizeof(float)});
        multiply_run<kTokens, kPanels>(tile, panel, x + first * stride, stride, ahead,
                                       sums + (first * kTilePanels + panel) * S::kLanes);
      }
    });
  }

  template <size_t kTokens, size_t kPanels>
  [[gnu::noinline]] static void multiply_run(const Tile& tile, size_t first_panel, const float* x,
                                             size_t stride, Upcoming ahead, float* out) {
    const std::byte* weights = tile.first_panel + first_panel * tile.panel_stride;
    F sums[kTokens][kPanels] = {};
    for (size_t left = pairs(tile.columns); left != 0; --left, weights += sizeof(Pair), x += 2) {
      if constexpr (kTokens == S::kTileTokens) S::fetch_ahead(ahead.next, ahead.step);
      TRIGA_UNROLL
      for (size_t column = 0; column < 2; ++column) {
        F loaded[kPanels];
        TRIGA_UNROLL
        for (size_t p = 0; p < kPanels; ++p) {
          const std::byte* pair = weights + p * tile.panel_stride;
          if (column * 64 < sizeof(Pair)) __builtin_prefetch(pair + column * 64 + kPrefetchBytes);
          loaded[p] = reinterpret_cast<const Pair*>(pair)->load(column);
        }
        S::add_outer_product(sums, loaded, x + column, stride);
        if constexpr (std::is_same_v<Pair, BF16Pair<S>> && requires { S::pin(sums[0][0]); }) {
          TRIGA_UNROLL
          for (size_t i = 0; i < kTokens * kPanels; ++i) S::pin(sums[i / kPanels][i % kPanels]);
        }
      }
    }
    TRIGA_UNROLL
    for (size_t t = 0; t < kTokens; ++t) {
      TRIGA_UNROLL
      for (size_t p = 0; p < kPanels; ++p) S::store(out + (t * kTilePanels + p) * S::kLanes, sums[t][p]);
    }
  }
};

}  // namespace triga::cpu
