#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "graph/ops.h"

namespace triga {

struct KvFormat {
  DType dtype = DType::kF16;  // F16, F32 or Q8_0
  size_t block_tokens = 32;
};

// The slots [first, first + count) of a sequence.
struct KvRange {
  std::span<const uint32_t> blocks;  // the sequence's, in order
  size_t first = 0;
  size_t count = 0;
};

// The KV blocks of some attention nodes, on one device. How they are laid out is the device's business.
class KvStore {
 public:
  virtual ~KvStore() = default;

  virtual KvFormat format() const = 0;

  // For handing a sequence to another device. keys, values: host memory [count, kv_heads * head_dim].
  virtual void read(const op::PagedAttention& part, const KvRange& range, float* keys, float* values) = 0;
  virtual void write(const op::PagedAttention& part, const KvRange& range, const float* keys,
                     const float* values) = 0;
};

}  // namespace triga
