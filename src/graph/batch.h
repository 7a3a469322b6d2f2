// One step's input to a graph. It owns nothing.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "graph/graph.h"
#include "triga/token.h"

namespace triga {

// The next tokens of one sequence, which are consecutive rows of the batch.
struct BatchSequence {
  size_t first_row = 0;
  size_t rows = 0;
  size_t cached = 0;                 // tokens of the sequence that the KV cache holds already
  std::span<const uint32_t> blocks;  // its KV blocks, in order; enough for cached + rows tokens
};

struct Batch {
  std::span<const TokenId> token_ids;        // [tokens]
  std::span<const uint32_t> positions;       // [tokens]; for RoPE alone, so they may differ from cache slots
  std::span<const BatchSequence> sequences;  // cover the rows, in order
  std::span<const uint32_t> output_rows;     // [outputs]; ascending

  size_t tokens() const { return token_ids.size(); }
  size_t count(Rows rows) const { return rows == Rows::kTokens ? tokens() : output_rows.size(); }
};

}  // namespace triga
