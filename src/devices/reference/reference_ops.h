#pragma once

#include "devices/host_device.h"

namespace triga::reference {

// One attention node's share of the KV cache.
struct KvLayer {
  std::byte* first_block;
  size_t block_stride;
  KvFormat format;
};

// The node's share of one block: 0 unless it is attention.
size_t kv_block_bytes(const Node& node, KvFormat format);

void evaluate(const Graph& graph, Value value, const Batch& batch, const HostValues& values,
              const KvLayer& kv);

}  // namespace triga::reference
