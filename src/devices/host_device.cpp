#include "devices/host_device.h"

#include <algorithm>
#include <utility>

#include "base/arithmetic.h"
#include "base/error.h"
#include "platform/resources.h"

namespace triga {
namespace {

// By part, and then the size of the block.
std::vector<size_t> lay_out(const Device& device, std::span<const op::PagedAttention> parts,
                            KvFormat format) {
  std::vector<size_t> offsets;
  size_t size = 0;
  for (const op::PagedAttention& part : parts) {
    offsets.resize(std::max(offsets.size(), part.part + 1));
    offsets[part.part] = std::exchange(size, size + device.kv_block_bytes(part, format));
  }
  offsets.push_back(size);
  return offsets;
}

}  // namespace

HostDevice::HostDevice(DeviceInfo info) : info_(std::move(info)) {}

size_t HostDevice::free_memory() const { return available_memory(); }

bool HostDevice::supports(const Graph& graph, Value node, const NodeUse&) const {
  return !std::holds_alternative<op::Input>(graph[node].op);
}

HostKvStore::HostKvStore(const Device& device, std::span<const op::PagedAttention> parts, KvFormat format,
                         size_t blocks)
    : format_(format),
      offsets_(lay_out(device, parts, format)),
      block_stride_(offsets_.back()),
      memory_(checked_mul(blocks, block_stride_, "the KV cache's size"), "the KV cache") {}

HostMatrix HostValues::operator[](Value value) const {
  const Node& node = graph_[value];
  const auto& offset = plan_.offsets[value.node];
  auto* workspace = reinterpret_cast<float*>(memory_.workspace.data());
  float* data = offset ? workspace + *offset * batch_.tokens() : memory_.boundary[value.node];
  TRIGA_CHECK(data != nullptr);
  return {data, batch_.count(node.rows), node.width};
}

}  // namespace triga
