#pragma once

#include "devices/cpu/kernel_table.h"
#include "devices/host_device.h"

namespace triga::cpu {

// A part's share of a block is its KV heads, one after another, each as KvHead describes.
size_t kv_head_bytes(const op::PagedAttention& part, KvFormat format);
KvHead find_kv_head(const HostKvStore& store, const op::PagedAttention& part, size_t head,
                    std::span<const uint32_t> blocks);

class CpuKvStore final : public HostKvStore {
 public:
  CpuKvStore(const Device& device, const KernelTable& kernels, std::span<const op::PagedAttention> parts,
             KvFormat format, size_t blocks)
      : HostKvStore(device, parts, format, blocks), kernels_(kernels.attention(format.dtype)) {}

  void read(const op::PagedAttention& part, const KvRange& range, float* keys, float* values) override;
  void write(const op::PagedAttention& part, const KvRange& range, const float* keys,
             const float* values) override;

 private:
  AttentionKernels kernels_;
};

}  // namespace triga::cpu
