#pragma once

#include <vector>

#include "graph/graph.h"

namespace triga::cpu {

// Cuts a segment into steps. A step is one node or, if `enabled`, one of:
//   - linears of one input and one weight format, which prepare that input once;
//   - two such linears and the SwiGLU of them, whose products never leave the cache;
//   - a linear and the addition of it to an earlier value.
// Fusion changes no bit of a result.
std::vector<Segment> fuse(const Graph& graph, Segment segment, bool enabled);

}  // namespace triga::cpu
