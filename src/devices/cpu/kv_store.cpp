#include "devices/cpu/kv_store.h"

#include "base/arithmetic.h"

namespace triga::cpu {

size_t kv_head_bytes(const op::PagedAttention& part, KvFormat format) {
  const size_t values = part.head_dim + round_up(part.head_dim, kMaxLanes);
  return round_up(byte_size(format.dtype, format.block_tokens * values), 64);
}

KvHead find_kv_head(const HostKvStore& store, const op::PagedAttention& part, size_t head,
                    std::span<const uint32_t> blocks) {
  return {store.first_block(part) + head * kv_head_bytes(part, store.format()),
          store.block_stride(),
          store.format().block_tokens,
          blocks.data(),
          part.head_dim,
          round_up(part.head_dim, kMaxLanes)};
}

void CpuKvStore::read(const op::PagedAttention& part, const KvRange& range, float* keys, float* values) {
  for (size_t head = 0; head < part.kv_heads; ++head) {
    const size_t at = head * part.head_dim;
    kernels_.fetch(find_kv_head(*this, part, head, range.blocks), range.first, range.count, keys + at,
                   values + at, part.kv_heads * part.head_dim);
  }
}

void CpuKvStore::write(const op::PagedAttention& part, const KvRange& range, const float* keys,
                       const float* values) {
  for (size_t head = 0; head < part.kv_heads; ++head) {
    const size_t at = head * part.head_dim;
    kernels_.store(find_kv_head(*this, part, head, range.blocks), range.first, range.count, keys + at,
                   values + at, part.kv_heads * part.head_dim);
  }
}

}  // namespace triga::cpu
