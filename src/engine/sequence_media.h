#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "graph/batch.h"

namespace triga {

// What a step needs to know of one sequence's media. It reads at most one piece.
struct SequenceMedia {
  size_t shift = 0;  // how far positions lag behind slots, after the earlier pieces
  SlotRange piece;   // empty if it reads none
  size_t grid_width = 0;
  const float* rows = nullptr;  // the encoder's, for the slots from `rows_from` to the piece's end
  size_t rows_from = 0;

  const float* row(size_t slot, size_t width) const { return rows + (slot - rows_from) * width; }

  // How much a piece adds to that lag. Text goes on after a grid's longer side.
  static size_t shift_by(size_t tokens, size_t grid_width) {
    return grid_width == 0 ? 0 : tokens - std::max(grid_width, tokens / grid_width);
  }

  std::array<uint32_t, kPositionAxes> position(size_t slot) const {
    const auto of = [](size_t t, size_t y, size_t x) {
      return std::array{static_cast<uint32_t>(t), static_cast<uint32_t>(t + y), static_cast<uint32_t>(t + x)};
    };
    if (grid_width == 0 || slot < piece.begin) return of(slot - shift, 0, 0);
    if (slot >= piece.end) return of(slot - shift - shift_by(piece.end - piece.begin, grid_width), 0, 0);
    return of(piece.begin - shift, (slot - piece.begin) / grid_width, (slot - piece.begin) % grid_width);
  }
};

}  // namespace triga
