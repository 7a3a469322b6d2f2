#pragma once

#include <map>

#include "devices/gpu/context.h"
#include "devices/gpu/kernels/attention.h"
#include "devices/kv_store.h"

namespace triga::gpu {

size_t kv_bytes(const op::PagedAttention& part, KvFormat format, size_t blocks);
// memory: kv_bytes() of the card's.
KvPool pool_at(char* memory, const op::PagedAttention& part, KvFormat format, size_t blocks);

class GpuKvStore final : public KvStore {
 public:
  GpuKvStore(Context& context, std::span<const op::PagedAttention> parts, KvFormat format, size_t blocks);

  // Unlike its address, no later store has it.
  uint64_t serial() const { return serial_; }
  const KvPool& pool(const op::PagedAttention& part) const { return pools_.at(part.part); }

  KvFormat format() const override { return format_; }
  void read(const op::PagedAttention& part, const KvRange& range, float* keys, float* values) override;
  void write(const op::PagedAttention& part, const KvRange& range, const float* keys,
             const float* values) override;

 private:
  Context& context_;
  KvFormat format_;
  uint64_t serial_;
  Buffer memory_;
  std::map<size_t, KvPool> pools_;  // by part
};

}  // namespace triga::gpu
