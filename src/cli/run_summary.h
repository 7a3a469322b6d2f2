// What the stages of a model have run on, all of them together.
#pragma once

#include <string>
#include <vector>

#include "base/json.h"
#include "placement/placed_graph.h"

namespace triga::cli {

using PlacedStages = std::vector<const PlacedGraph*>;

// Such as "1.20 s; CUDA0 holds 5.3 GB": the time to load, and what devices hold now, if they can tell.
std::string describe_holding(double load_time, const PlacedStages& stages);

// Adds ran_on and device_memory; and of the first stage, device, isa and threads.
void add_devices(Json& result, const PlacedStages& stages);

}  // namespace triga::cli
