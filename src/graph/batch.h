// One step's input to a graph. It owns nothing.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include "graph/graph.h"
#include "triga/token.h"

namespace triga {

// A sequence's slots [begin, end).
struct SlotRange {
  size_t begin = 0;
  size_t end = 0;

  bool contains(size_t slot) const { return begin <= slot && slot < end; }
  bool operator==(const SlotRange&) const = default;
};

// The next tokens of one sequence, which are consecutive rows of the batch.
struct BatchSequence {
  size_t first_row = 0;
  size_t rows = 0;
  size_t cached = 0;                 // tokens of the sequence that the KV cache holds already
  std::span<const uint32_t> blocks;  // its KV blocks, in order; enough for cached + rows tokens
  // As `blocks`, for attention with a window; if empty, that uses `blocks` too. An entry wholly before the
  // first row's window names a block that may hold anything, even NaNs, and must not affect a result.
  std::span<const uint32_t> window_blocks;
  // Slots of recurrent state. The first holds it after `cached` tokens, and is not read if there are none.
  // The second gets it after the last row; they may be one. No other sequence of the batch uses the second.
  uint32_t state_from = 0;
  uint32_t state_to = 0;
  // Tokens that also see those after them in this range, as an image's may. It ends within these rows.
  SlotRange two_way;
  // The length of its memory, in a graph that leaves that open. They count among the cached.
  size_t given_slots = 0;

  // What the token in `slot` attends to. Neither end falls as the slot rises. No row lies in the memory.
  SlotRange seen(const op::PagedAttention& part, size_t slot) const {
    if (part.reads_memory) return {0, part.memory_slots != 0 ? part.memory_slots : given_slots};
    const size_t behind = part.window != 0 && slot >= part.window ? slot + 1 - part.window : 0;
    return {std::max(behind, part.memory_slots), two_way.contains(slot) ? two_way.end : slot + 1};
  }

  std::span<const uint32_t> blocks_for(const op::PagedAttention& part) const {
    return part.window != 0 && !window_blocks.empty() ? window_blocks : blocks;
  }
};

struct Batch {
  std::span<const TokenId> token_ids;        // [tokens]
  std::span<const uint32_t> positions;       // [tokens]; they may differ from cache slots
  std::span<const BatchSequence> sequences;  // cover the rows, in order
  std::span<const uint32_t> output_rows;     // [outputs]; ascending
  std::span<const uint32_t> axis_positions;  // [tokens, kPositionAxes]; if empty, each axis has `positions`
  std::span<float* const> inputs;            // for each Input node: host memory [tokens, its width]

  // Of a row, for one of the op's frequencies.
  uint32_t position(size_t row, const op::RopeAngles& op, size_t pair) const {
    return op.axes.empty() || axis_positions.empty() ? positions[row]
                                                     : axis_positions[row * kPositionAxes + op.axes[pair]];
  }
  size_t table_row(size_t row, const op::Embed& op) const {
    return op.by_position ? positions[row] : static_cast<size_t>(token_ids[row]);
  }
  size_t tokens() const { return token_ids.size(); }
  size_t count(Rows rows) const { return rows == Rows::kTokens ? tokens() : output_rows.size(); }
};

}  // namespace triga
