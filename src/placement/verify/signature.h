// Which nodes a device treats alike, and which it may fuse.
#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "graph/graph.h"

namespace triga::verify {

// The most nodes that are tried together.
constexpr size_t kMaxWindow = 7;

// All but the values that a device's choice of kernel can depend on, such as "q4_0 [1536, 576]". Two nodes
// have one signature if this and their op are the same.
std::string describe_sizes(const Graph& graph, Value value);

// The nodes that a device may fuse with this one: back to its first input that nothing else reads, or else to
// the node before it, if that is an input.
std::optional<Segment> window_ending_at(const Graph& graph, Value node);

}  // namespace triga::verify
