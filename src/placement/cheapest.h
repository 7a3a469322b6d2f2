// Placement by cost. Every value that passes between devices goes through the host, so a call's cost depends
// on its own nodes alone: one submit, the nodes, and the copies in and out.
#pragma once

#include "placement/assignment.h"
#include "placement/placement.h"

namespace triga {

// The seconds that a step of `tokens` should take.
double estimate_step(const Graph& graph, const Placement& placement, const Assignment& assignment,
                     size_t tokens);

// The seats that make that least, with no reasons. `pinned` has every node on an accelerator that may be.
Assignment cheapest_assignment(const Graph& graph, const Placement& placement, const Bars& bars,
                               const Assignment& pinned, size_t tokens);

}  // namespace triga
