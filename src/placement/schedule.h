// The order in which a graph's nodes run, once each has a device.
#pragma once

#include <span>

#include "graph/graph.h"
#include "placement/assignment.h"

namespace triga {

// A device runs all that it can before the next has a turn, and the host has a turn after each. So linears
// that share an input go in one call, however many the host's norms and RoPE between them. On one device the
// order is the graph's own. The inputs, whose seat is the host, stay first.
std::vector<size_t> schedule(const Graph& graph, const Assignment& assignment);

// Node i of the result is node order[i] of `graph`.
Graph reordered(const Graph& graph, std::span<const size_t> order);

// The runs of consecutive nodes of `order` that are on one device, from its place `first` on.
std::vector<Segment> cut_by_device(std::span<const size_t> order, const Assignment& assignment,
                                   size_t first = 0);

// The values that pass into a segment, and then those that pass out.
std::vector<Value> entering(const Graph& graph, Segment segment);
std::vector<Value> escaping(const Graph& graph, Segment segment);

}  // namespace triga
