// Which slots of the KV pool a step attends over. ggml has no block table, and a mask hides no NaN, so each
// sequence gets a span of columns that holds its own slots alone: a stretch of the pool if its blocks are
// neighbours, or else a gathered copy.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "devices/kv_store.h"
#include "graph/batch.h"

namespace triga::bridge {

// Neighbouring sequences of a batch with as many rows each.
struct SequenceRun {
  size_t first_sequence = 0;
  size_t sequences = 0;
  size_t first_row = 0;
  size_t rows = 0;  // of each

  bool operator==(const SequenceRun&) const = default;
};

// A run that attends in one op.
struct SequenceGroup : SequenceRun {
  size_t span = 0;  // columns for each; padded, so that the next steps have the same shape
  // Of the first column, if the span is a stretch of the pool. It then ends with the last block that is seen.
  std::optional<size_t> first_slot;

  bool operator==(const SequenceGroup&) const = default;
};

// Attention nodes that agree in this share a layout.
struct AttentionKind {
  size_t window = 0;
  size_t memory_slots = 0;
  bool reads_memory = false;
  size_t block_tokens = 0;

  static AttentionKind of(const op::PagedAttention& op, size_t block_tokens) {
    return {op.window, op.memory_slots, op.reads_memory, block_tokens};
  }
  op::PagedAttention op() const {
    return {.window = window, .memory_slots = memory_slots, .reads_memory = reads_memory};
  }
  bool operator==(const AttentionKind&) const = default;
};

// What any row of the sequence sees, of which it has one or more.
KvRange seen_by_any_row(const op::PagedAttention& op, const BatchSequence& sequence);

// All that a graph's shape depends on.
struct AttentionLayout {
  AttentionKind kind;
  // The part of the pool that the step touches, and that slots are counted from. A back end may limit the
  // size of an op's tensors to less than a pool's.
  size_t reach_begin = 0;
  size_t reach_end = 0;  // may be past the pool's end
  std::vector<SequenceGroup> groups;

  bool operator==(const AttentionLayout&) const = default;

  // Lays out a batch, keeping `kind`.
  void arrange(const Batch& batch);

  // [tokens]: where each token's key and value go.
  void fill_new_slots(const Batch& batch, std::span<int64_t> slots) const;
  // [sequences, span]: the slot for each column. One that nothing sees repeats one of the sequence's own.
  void fill_gathered_slots(const Batch& batch, const SequenceGroup& group, std::span<int32_t> slots) const;
  // [sequences, rows, span] of F16: 0 where a token sees a column, and else minus infinity.
  void fill_mask(const Batch& batch, const SequenceGroup& group, std::span<uint16_t> mask) const;

 private:
  // Tokens are counted from the sequence's start.
  KvRange seen(const BatchSequence& sequence) const { return seen_by_any_row(kind.op(), sequence); }
  size_t first_column(const BatchSequence& sequence) const;
  size_t slot_of(std::span<const uint32_t> blocks, size_t token) const;
  std::span<const uint32_t> seen_blocks(const BatchSequence& sequence) const;
  void use_pool_directly(const BatchSequence& sequence, SequenceGroup& group) const;
};

}  // namespace triga::bridge
