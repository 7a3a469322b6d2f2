// Decides where a batch is cut into passes.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "graph/batch.h"

namespace triga::gpu {

// The rows of a pass, or the most that memory has room for.
struct Capacity {
  size_t tokens;
  size_t outputs;

  size_t count(Rows rows) const { return rows == Rows::kTokens ? tokens : outputs; }
  bool operator==(const Capacity&) const = default;
};

// What a segment's ops need to know of a batch, beyond each row's token and position.
struct BatchUse {
  BatchUse(const Graph& graph, Segment segment);

  bool paged_attention = false;
  std::optional<op::PagedAttention> windowed;  // any of those that has a window
  bool dense_attention = false;
  bool axes = false;
  size_t merged_rows = 1;
};

// A row that reads later ones stays in one pass with them: in a sequence of dense attention, a two-way span,
// or a merged run.
class PassCutter {
 public:
  PassCutter(const BatchUse& use, Capacity usual) : use_(use), usual_(usual) {}

  // A pass is larger than usual only if it cannot be cut. The result lasts until the next call.
  std::span<const Capacity> cut(const Batch& batch);

 private:
  void tie_rows(const Batch& batch);

  BatchUse use_;
  Capacity usual_;
  std::vector<uint8_t> is_tied_;  // by row, and for the end: to the row before
  std::vector<Capacity> passes_;
};

}  // namespace triga::gpu
