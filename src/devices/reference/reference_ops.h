#pragma once

#include "devices/host_device.h"

namespace triga::reference {

// A part's share of a block is [token][key or value][kv_heads * head_dim].
class ReferenceKvStore final : public HostKvStore {
 public:
  using HostKvStore::HostKvStore;

  void read(const op::PagedAttention& part, const KvRange& range, float* keys, float* values) override;
  void write(const op::PagedAttention& part, const KvRange& range, const float* keys,
             const float* values) override;
};

void evaluate(const Graph& graph, Value value, const Batch& batch, const HostValues& values);

}  // namespace triga::reference
