// A KV store on a ggml device: for each part, a tensor of keys and one of values, with a row for each slot.
#pragma once

#include <cstdint>
#include <vector>

#include "devices/ggml/accelerator.h"

namespace triga::bridge {

struct KvTensors {
  ggml_tensor* keys = nullptr;  // {kv_heads * head_dim, slots}
  ggml_tensor* values = nullptr;
};

// ggml cuts a quantised row only between its blocks.
inline bool heads_are_whole_blocks(const op::PagedAttention& part, DType dtype) {
  return part.head_dim % info(dtype).block_values == 0;
}

KvTensors new_kv_tensors(ggml_context* context, const op::PagedAttention& part, DType dtype, size_t slots);

class KvPool final : public KvStore {
 public:
  KvPool(Accelerator& device, std::span<const op::PagedAttention> parts, KvFormat format, size_t blocks);

  KvFormat format() const override { return format_; }
  void read(const op::PagedAttention& part, const KvRange& range, float* keys, float* values) override;
  void write(const op::PagedAttention& part, const KvRange& range, const float* keys,
             const float* values) override;

  // Unlike its address, no later pool has the same.
  uint64_t serial() const { return serial_; }
  KvTensors tensors(const op::PagedAttention& part) const { return parts_.at(part.part).tensors; }

  // A graph is about to write these slots.
  void note_written(const op::PagedAttention& part, const KvRange& range);
  // Zeroes what follows the range in its last block, where an earlier request may have left NaN. It costs a
  // copy only the first time for a block.
  void clear_after(const op::PagedAttention& part, const KvRange& range);

 private:
  struct Part {
    KvTensors tensors;
    std::vector<uint32_t> zero_from;  // by block: the slots from this one on are known to be zero
  };

  Accelerator& device_;
  KvFormat format_;
  uint64_t serial_;
  Allocation allocation_;
  std::vector<Part> parts_;  // by PagedAttention::part
  std::vector<std::byte> in_transit_;
};

}  // namespace triga::bridge
