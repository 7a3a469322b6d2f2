// Sharing out a graph's layers between accelerators, within the memory of each.
#pragma once

#include "placement/assignment.h"
#include "placement/placement.h"

namespace triga {

// A graph in tiers: first what precedes the layers, then each layer, and last what follows them. A node is
// of layer N if its name starts with "layers.N.", or with its stage and that.
struct Tiers {
  explicit Tiers(const Graph& graph);

  size_t layers = 0;
  std::vector<size_t> of_node;

  size_t head() const { return layers + 1; }
};

// Of an encoder or a policy's stage, whose nodes are named after it, such as "vision".
std::string_view stage_of(const Graph& graph);

// What an accelerator should keep free for the values of a step, if it cannot tell for itself.
size_t scratch_bytes(const Graph& graph, const Placement& placement);
// As much of that as the device has not taken by the time that it has compiled the graph.
size_t scratch_yet_to_take(const Device& device, const Graph& graph, const Placement& placement);

// Bars each accelerator, as kNoRoom, from the tiers that are not its own. Pinned devices are filled evenly,
// in order, and it is an error if a layer is left over; unless they are not binding, and then they take the
// last layers that fit. By cost, one that can hold all may run all.
void split_layers(const Graph& graph, const Placement& placement, ByPhase<Bars>& bars);

}  // namespace triga
