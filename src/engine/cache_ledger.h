// What each sequence holds of the KV cache: its blocks, the blocks of its window, and its slots of state.
//
// A prefix can be reused only up to a *resume point*: the end of an indexed block, where the window that
// leads up to it and a snapshot of the state are still tied to the index. A running sequence holds the last
// one that it passed. It leaves behind those at its *marks*, and the last of all.
#pragma once

#include <algorithm>
#include <array>

#include "engine/block_pool.h"
#include "engine/cache_plan.h"
#include "engine/tied_pool.h"

namespace triga {

struct Holding {
  BlockTable table;
  std::vector<uint32_t> window;         // in step with `table`, but only as far as has been computed
  size_t window_begin = 0;              // the entries before this one have been given back
  uint32_t slot = TiedPool::kNone;      // its own; none from a snapshot until the next step
  uint32_t snapshot = TiedPool::kNone;  // the latest
  size_t snapshot_at = 0;               // in blocks
  std::array<size_t, 4> marks{};        // in blocks, ascending; 0 is none
  bool is_private = false;              // it may reuse blocks, and adds none to the index

  bool has_mark(size_t first, size_t last) const {
    return std::ranges::any_of(marks, [&](size_t mark) { return first <= mark && mark <= last; });
  }
};

// Nothing here allocates after construction, but for prepare().
class CacheLedger {
 public:
  // With `idle_blocks` 0 there is no prefix cache.
  CacheLedger(const CachePlan& plan, size_t block_tokens, size_t idle_blocks);
  CacheLedger(const CacheLedger&) = delete;  // its pools refer to each other
  CacheLedger& operator=(const CacheLedger&) = delete;

  bool has_state() const { return has_state_; }
  // False if the end of every indexed block is a resume point, or none is.
  bool needs_marks() const { return caches_ && (has_window_ || has_state_); }

  // Gives its tables room for this many tokens.
  void prepare(Holding& holding, size_t tokens) const;
  // Starts an empty holding at the last resume point within `tokens`. Gives how many of their blocks are
  // indexed, which may be more.
  size_t resume(Holding& holding, std::span<const TokenId> tokens);
  // Whether a sequence of this size, just resumed, would find blocks for a whole window.
  bool has_window_for(const Holding& holding, size_t tokens) const;
  // Takes the blocks for `tokens`, and the window's for the token after `cached`, or says that it cannot.
  [[nodiscard]] bool grow(Holding& holding, size_t cached, size_t tokens);
  // How far a step could go with the window blocks that there are.
  size_t reachable(const Holding& holding) const;
  // Takes all else that a step up to a reachable `end` writes.
  void reach(Holding& holding, size_t end);
  // After a step: indexes what it completed, and gives back what the window has passed.
  void publish(Holding& holding, std::span<const TokenId> computed);
  void release(Holding& holding);
  void forget_idle();

  const BlockPool& blocks() const { return blocks_; }
  const TiedPool& windows() const { return windows_; }
  const TiedPool& slots() const { return slots_; }

 private:
  size_t window_start(size_t block) const { return block - std::min(block, behind_); }
  size_t last_resume_point(const BlockTable& table) const;

  const size_t block_tokens_;
  const size_t behind_;  // blocks_behind
  const bool caches_;
  const bool has_window_;
  const bool has_state_;
  const bool is_contiguous_;
  TiedPool windows_;
  TiedPool slots_;
  BlockPool blocks_;
};

}  // namespace triga
