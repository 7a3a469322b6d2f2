// The KV cache of a placed graph. A layer may attend on one device in prefill and on another in decode. Each
// then has a store, and is handed the tokens that it lacks when it first needs them.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "placement/assignment.h"
#include "placement/kv_sizes.h"
#include "placement/placed_state.h"
#include "placement/placement.h"

namespace triga {

class PlacedKv {
 public:
  PlacedKv(const Graph& graph, const Placement& placement, KvFormat format, const KvSizes& sizes);

  KvFormat format() const { return format_; }
  const KvSizes& sizes() const { return sizes_; }
  PlacedState& state() { return state_; }

  // `devices` has one for each part, and a failure of theirs is a DeviceFailure. Gives their stores, by part,
  // making those that this lacks. The view lasts until the next call.
  std::span<KvStore* const> stores_on(std::span<const size_t> devices);

  // Hands those stores the cached tokens that the batch can see, and counts its new ones as theirs alone.
  void prepare(const Batch& batch, std::span<const size_t> devices);

  // As PlacedGraph::write_memory, to the stores of these devices. Any other is handed the slots later.
  void write_memory(const KvRange& range, const float* rows, const ByPhase<std::span<const size_t>>& devices);

 private:
  // One device's copy of one part.
  struct Copy {
    size_t device;
    std::shared_ptr<KvStore> store;
    // By block: how many of its first slots are current. Empty while it is the only copy there has been.
    std::vector<uint16_t> filled;
  };

  void add_store(size_t device, std::span<const op::PagedAttention> parts, size_t blocks);
  Copy* find(size_t part, size_t device);
  void catch_up(size_t part, Copy& target, std::span<const uint32_t> blocks, SlotRange wanted);
  void mark_written(Copy& copy, const KvRange& range, bool has_them) const;

  std::vector<op::PagedAttention> parts_;
  std::vector<std::shared_ptr<Device>> devices_;  // outlive their stores
  KvFormat format_;
  KvSizes sizes_;
  std::vector<std::vector<Copy>> copies_;  // by part
  std::vector<KvStore*> stores_;           // by part
  std::vector<size_t> store_devices_;      // theirs
  std::vector<float> in_transit_;
  PlacedState state_;
};

}  // namespace triga
