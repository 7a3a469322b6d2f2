// How large each part of a KV cache is to be. It needs no device, so that a server can plan before it loads.
#pragma once

#include <cstddef>
#include <span>

#include "base/arithmetic.h"
#include "graph/graph.h"
#include "placement/kv_sizes.h"
#include "triga/options.h"

namespace triga {

struct CachePlan {
  KvSizes sizes;
  size_t window = 0;     // the largest, in tokens; 0 if there are no window blocks
  size_t sequences = 0;  // that it has whole windows and two slots for
  // How many windows and snapshots it keeps idle for later prompts, ahead of fresh memory. They borrow the
  // room of sequences that do not run.
  size_t resume_points = 0;
  bool has_room_for_points = false;  // for a few of them even when all sequences run
  // It holds one sequence, each token in its own place, whatever the numbers of the blocks.
  bool is_contiguous = false;
};

inline constexpr size_t kDefaultPrefixCacheBytes = 2 * kGiB;

// How many blocks before its own the first token of a block can see.
constexpr size_t blocks_behind(size_t window, size_t block_tokens) {
  return window == 0 ? 0 : ceil_div(window - 1, block_tokens);
}

// Some memory that holds a part of a cache.
struct CacheBudget {
  KvCosts costs;
  size_t fair_bytes;  // only the least number of blocks is a reason to take more
  size_t free_bytes;
};

class CachePlanner {
 public:
  // The options are checked ones. `repeats_steps` is PlacedGraph::may_repeat_steps.
  CachePlanner(const Graph& graph, const LLMOptions& options, size_t model_context, size_t step_tokens,
               bool repeats_steps);

  // As the CPU holds it.
  const KvCosts& costs() const { return costs_; }

  CachePlan plan(size_t blocks, size_t sequences) const { return plan(blocks, sequences, caches_prefixes_); }
  // With half of the sequences, and half of the blocks or else `least_blocks`.
  CachePlan halved(const CachePlan& whole, size_t least_blocks) const;

  // What `sequences` full contexts need, within the budgets and `most_blocks`. Sequences, and then the room
  // for resume points, give way before they would halve the context. The blocks are those that the options
  // name, or else enough for `least_tokens`, so the result may not fit.
  CachePlan fit(std::span<const CacheBudget> budgets, size_t least_tokens, size_t most_blocks,
                size_t sequences) const;

 private:
  CachePlan plan(size_t blocks, size_t sequences, bool with_points) const;
  size_t fair_blocks(std::span<const CacheBudget> budgets, size_t most_blocks, size_t sequences,
                     bool with_points) const;

  size_t block_tokens_;
  size_t named_blocks_;
  size_t context_;
  size_t step_tokens_;
  bool repeats_steps_;
  bool caches_prefixes_;
  size_t window_ = 0;
  KvCosts costs_;
};

}  // namespace triga
