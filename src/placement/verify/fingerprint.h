#pragma once

#include <string>

#include "graph/graph.h"

namespace triga::verify {

// 16 hex digits that name a model in a device's profile. They cover the graph, the formats and a sample of
// the weights, and nothing of where the files are. A change to them makes every user's checks run again.
std::string fingerprint(const Graph& graph, DType kv_dtype);

}  // namespace triga::verify
