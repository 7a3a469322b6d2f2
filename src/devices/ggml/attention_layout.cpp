#include "devices/ggml/attention_layout.h"

#include <algorithm>
#include <limits>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/float16.h"

namespace triga::bridge {
namespace {

constexpr size_t kSpanUnit = 32;  // Hexagon's softmax takes no other
constexpr size_t kGatheredSpanUnit = 64;
constexpr size_t kReachUnit = 4096;
constexpr size_t kMostGatheredSlots = 16384;  // for a group of several; it bounds the scratch memory

}  // namespace

KvRange seen_by_any_row(const op::PagedAttention& op, const BatchSequence& sequence) {
  TRIGA_CHECK(sequence.cached >= op.memory_slots);
  const size_t begin = sequence.seen(op, sequence.cached).begin;
  const size_t end = sequence.seen(op, sequence.cached + sequence.rows - 1).end;
  return {sequence.blocks_for(op), begin, end - begin};
}

// The start of a block, unless that holds memory which the node skips: it may be NaN.
size_t AttentionLayout::first_column(const BatchSequence& sequence) const {
  const size_t block_start = seen(sequence).first / kind.block_tokens * kind.block_tokens;
  return kind.reads_memory ? block_start : std::max(block_start, kind.memory_slots);
}

size_t AttentionLayout::slot_of(std::span<const uint32_t> blocks, size_t token) const {
  return blocks[token / kind.block_tokens] * kind.block_tokens + token % kind.block_tokens - reach_begin;
}

std::span<const uint32_t> AttentionLayout::seen_blocks(const BatchSequence& sequence) const {
  const KvRange range = seen(sequence);
  return range.blocks.first(ceil_div(range.first + range.count, kind.block_tokens))
      .subspan(range.first / kind.block_tokens);
}

void AttentionLayout::use_pool_directly(const BatchSequence& sequence, SequenceGroup& group) const {
  const std::span<const uint32_t> blocks = seen_blocks(sequence);
  const size_t span = blocks.size() * kind.block_tokens;
  const auto is_gap = [](uint32_t block, uint32_t next) { return next != block + 1; };
  if (first_column(sequence) % kind.block_tokens != 0 || span % kSpanUnit != 0) return;
  if (std::ranges::adjacent_find(blocks, is_gap) != blocks.end()) return;
  group.span = span;
  group.first_slot = blocks.front() * kind.block_tokens;
}

void AttentionLayout::arrange(const Batch& batch) {
  groups.clear();
  size_t lowest_block = std::numeric_limits<uint32_t>::max();
  size_t highest_block = 0;
  size_t needed_slots = 0;  // by the last group's sequences, each on its own
  for (size_t index = 0; index < batch.sequences.size(); ++index) {
    const BatchSequence& sequence = batch.sequences[index];
    if (sequence.rows == 0) continue;
    const auto [lowest, highest] = std::ranges::minmax(seen_blocks(sequence));
    lowest_block = std::min<size_t>(lowest_block, lowest);
    highest_block = std::max<size_t>(highest_block, highest);

    const KvRange range = seen(sequence);
    const size_t span = round_up(range.first + range.count - first_column(sequence), kGatheredSpanUnit);
    if (!groups.empty()) {
      SequenceGroup& last = groups.back();
      const size_t joined_slots = (last.sequences + 1) * std::max(last.span, span);
      if (last.first_sequence + last.sequences == index && last.rows == sequence.rows &&
          joined_slots <= std::min(kMostGatheredSlots, 2 * (needed_slots + span))) {
        ++last.sequences;
        last.span = std::max(last.span, span);
        needed_slots += span;
        continue;
      }
    }
    groups.push_back({{index, 1, sequence.first_row, sequence.rows}, span});
    needed_slots = span;
  }
  reach_begin = lowest_block * kind.block_tokens / kReachUnit * kReachUnit;
  reach_end = round_up((highest_block + 1) * kind.block_tokens, kReachUnit);
  for (SequenceGroup& group : groups) {
    if (group.sequences == 1) use_pool_directly(batch.sequences[group.first_sequence], group);
  }
}

void AttentionLayout::fill_new_slots(const Batch& batch, std::span<int64_t> slots) const {
  for (const BatchSequence& sequence : batch.sequences) {
    const std::span<const uint32_t> blocks = sequence.blocks_for(kind.op());
    for (size_t row = 0; row < sequence.rows; ++row)
      slots[sequence.first_row + row] = static_cast<int64_t>(slot_of(blocks, sequence.cached + row));
  }
}

void AttentionLayout::fill_gathered_slots(const Batch& batch, const SequenceGroup& group,
                                          std::span<int32_t> slots) const {
  auto next = slots.begin();
  for (const BatchSequence& sequence : batch.sequences.subspan(group.first_sequence, group.sequences)) {
    const size_t first = first_column(sequence);
    const KvRange range = seen(sequence);
    const size_t last = range.first + range.count - 1;
    for (size_t token = first; token < first + group.span; ++token)
      *next++ = static_cast<int32_t>(slot_of(range.blocks, std::clamp(token, range.first, last)));
  }
}

void AttentionLayout::fill_mask(const Batch& batch, const SequenceGroup& group,
                                std::span<uint16_t> mask) const {
  std::ranges::fill(mask, float_to_f16(-std::numeric_limits<float>::infinity()));
  uint16_t* row = mask.data();
  for (const BatchSequence& sequence : batch.sequences.subspan(group.first_sequence, group.sequences)) {
    const size_t first = first_column(sequence);
    for (size_t token = sequence.cached; token < sequence.cached + sequence.rows;
         ++token, row += group.span) {
      const SlotRange visible = sequence.seen(kind.op(), token);
      std::fill(row + (visible.begin - first), row + (visible.end - first), uint16_t{0});
    }
  }
}

}  // namespace triga::bridge
