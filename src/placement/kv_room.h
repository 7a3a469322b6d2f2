#pragma once

#include <vector>

#include "placement/placed_graph.h"

namespace triga {

// What one device can give to a KV cache.
struct KvRoom {
  const DeviceInfo* device;
  size_t block_bytes;
  size_t free_bytes;

  size_t blocks() const { return free_bytes / block_bytes; }
};

// For each device that would hold a part of it.
std::vector<KvRoom> kv_room(PlacedGraph& placed, KvFormat format);

}  // namespace triga
