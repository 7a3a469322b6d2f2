#include "placement/kv_room.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "placement/layer_split.h"

namespace triga {

std::vector<KvRoom> kv_rooms(PlacedGraph& placed, KvFormat format) {
  placed.accept(format);
  const std::vector<KvCosts> costs = placed.kv_costs(format);
  const size_t planned = ceil_div(placed.placement().context_tokens, format.block_tokens);
  std::vector<KvRoom> rooms;
  for (size_t index = 0; index < costs.size(); ++index) {
    if (costs[index] == KvCosts()) continue;
    const Device& device = *placed.placement().devices[index].device;
    const size_t free = placed.placement().devices[index].free_memory();
    const size_t scratch =
        index == kHost ? 0 : scratch_yet_to_take(device, placed.graph(), placed.placement());
    rooms.push_back(
        {&device.info(), costs[index], free - std::min(free, scratch), index == kHost ? 0 : planned});
  }
  return rooms;
}

}  // namespace triga
