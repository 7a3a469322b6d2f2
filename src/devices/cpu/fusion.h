#pragma once

#include <vector>

#include "graph/graph.h"

namespace triga::cpu {

// Cuts a segment into steps. A step is one node or, if `enabled`:
//   - linears of one input, which prepare it once for each form that their weights need, and share the
//     threads;
//   - then, perhaps, a Scale of the last one, and perhaps a GELU of it;
//   - then, perhaps, a pairwise op of that with an earlier value, as a residual add is, or with another of
//     the linears, as a SwiGLU is.
// The products that these take never leave the cache, so nothing else may read them.
// Fusion changes no bit of a result.
std::vector<Segment> fuse(const Graph& graph, Segment segment, bool enabled);

}  // namespace triga::cpu
