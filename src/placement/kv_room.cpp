#include "placement/kv_room.h"

#include <algorithm>

#include "placement/layer_split.h"

namespace triga {

std::vector<KvRoom> kv_room(PlacedGraph& placed, KvFormat format) {
  placed.accept(format);
  const std::vector<size_t> block_bytes = placed.kv_block_bytes(format);
  std::vector<KvRoom> rooms;
  for (size_t index = 0; index < block_bytes.size(); ++index) {
    if (block_bytes[index] == 0) continue;
    const Device& device = *placed.placement().devices[index].device;
    const size_t free = device.free_memory();
    const size_t scratch = index == kHost ? 0 : scratch_bytes(placed.graph(), placed.placement());
    rooms.push_back({&device.info(), block_bytes[index], free - std::min(free, scratch)});
  }
  return rooms;
}

}  // namespace triga
