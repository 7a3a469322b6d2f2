#include "engine/cache_ledger.h"

#include <utility>

#include "base/arithmetic.h"

namespace triga {
namespace {

constexpr uint32_t kNone = TiedPool::kNone;

}  // namespace

CacheLedger::CacheLedger(const CachePlan& plan, size_t block_tokens, size_t idle_blocks)
    : block_tokens_(block_tokens),
      behind_(blocks_behind(plan.window, block_tokens)),
      caches_(idle_blocks != 0),
      has_window_(plan.window != 0),
      has_state_(plan.sizes.slots != 0),
      is_contiguous_(plan.is_contiguous),
      windows_(plan.sizes.window_blocks, std::min(idle_blocks, plan.resume_points * (behind_ + 1)),
               plan.sizes.blocks),
      slots_(plan.sizes.slots, std::min(idle_blocks, plan.resume_points), plan.sizes.blocks),
      blocks_(plan.sizes.blocks, block_tokens, idle_blocks, [this](uint32_t block) {
        windows_.forget(block);
        slots_.forget(block);
      }) {}

void CacheLedger::prepare(Holding& holding, size_t tokens) const {
  holding.table.blocks.reserve(ceil_div(tokens, block_tokens_));
  if (has_window_) holding.window.reserve(ceil_div(tokens, block_tokens_));
}

size_t CacheLedger::last_resume_point(const BlockTable& table) const {
  size_t point = 0;
  size_t unbroken_from = 0;  // the blocks from here to `end` all have their window blocks
  for (size_t end = 1; end <= table.indexed; ++end) {
    const uint32_t block = table.blocks[end - 1];
    if (has_window_ && windows_.tied_to(block) == kNone) unbroken_from = end;
    if (unbroken_from <= window_start(end) && (!has_state_ || slots_.tied_to(block) != kNone)) point = end;
  }
  return point;
}

size_t CacheLedger::resume(Holding& holding, std::span<const TokenId> tokens) {
  BlockTable& table = holding.table;
  blocks_.reuse_prefix(table, tokens);
  const size_t matched = table.indexed;
  const size_t point = last_resume_point(table);
  blocks_.release(table, point);
  if (is_contiguous_) forget_idle();  // the sequence is about to write over all that follows the point
  if (has_window_) {
    holding.window_begin = window_start(point);
    holding.window.assign(holding.window_begin, 0);
    while (holding.window.size() < point)
      holding.window.push_back(windows_.share(table.blocks[holding.window.size()]));
  }
  if (has_state_ && point != 0) holding.snapshot = slots_.share(table.blocks.back());
  holding.snapshot_at = point;
  return matched;
}

bool CacheLedger::has_window_for(const Holding& holding, size_t tokens) const {
  const size_t held = holding.window.size() - holding.window_begin;
  return !has_window_ ||
         held + windows_.free_items() >= std::min(ceil_div(tokens, block_tokens_), behind_ + 1);
}

bool CacheLedger::grow(Holding& holding, size_t cached, size_t tokens) {
  if (!blocks_.grow(holding.table, ceil_div(tokens, block_tokens_))) return false;
  if (!has_window_ || cached == tokens || cached < holding.window.size() * block_tokens_) return true;
  if (windows_.free_items() == 0) return false;
  holding.window.push_back(windows_.take());
  return true;
}

size_t CacheLedger::reachable(const Holding& holding) const {
  return has_window_ ? (holding.window.size() + windows_.free_items()) * block_tokens_ : SIZE_MAX;
}

void CacheLedger::reach(Holding& holding, size_t end) {
  if (has_state_ && holding.slot == kNone) holding.slot = slots_.take();
  while (has_window_ && holding.window.size() * block_tokens_ < end)
    holding.window.push_back(windows_.take());
}

void CacheLedger::publish(Holding& holding, std::span<const TokenId> computed) {
  BlockTable& table = holding.table;
  const size_t indexed = table.indexed;
  const size_t full = computed.size() / block_tokens_;
  if (!holding.is_private) blocks_.publish(table, computed);
  if (has_window_) {
    for (size_t i = indexed; i < table.indexed; ++i)
      holding.window[i] = windows_.tie(holding.window[i], table.blocks[i]);
    for (size_t& i = holding.window_begin; i < window_start(full); ++i)
      windows_.release(holding.window[i], holding.has_mark(i + 1, i + behind_));
  }
  // The slot is left behind as it is, and the next step reads it and writes another.
  if (has_state_ && table.indexed != indexed && computed.size() % block_tokens_ == 0) {
    if (holding.snapshot != kNone)
      slots_.release(holding.snapshot, holding.has_mark(holding.snapshot_at, holding.snapshot_at));
    holding.snapshot = slots_.tie(std::exchange(holding.slot, kNone), table.blocks[full - 1]);
    holding.snapshot_at = full;
  }
}

void CacheLedger::release(Holding& holding) {
  for (; holding.window.size() > holding.window_begin; holding.window.pop_back())
    windows_.release(holding.window.back(), /*keep=*/true);
  holding.window.clear();
  holding.window_begin = 0;
  if (holding.slot != kNone) slots_.release(std::exchange(holding.slot, kNone), /*keep=*/false);
  if (holding.snapshot != kNone) slots_.release(std::exchange(holding.snapshot, kNone), /*keep=*/true);
  blocks_.release(holding.table);
}

void CacheLedger::forget_idle() {
  windows_.forget_idle_items();
  slots_.forget_idle_items();
  blocks_.forget_idle_blocks();
}

}  // namespace triga
