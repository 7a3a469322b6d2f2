// Placement by cost. Every value that passes between devices goes through the host, so a call's cost depends
// on its own nodes alone: one submit, the nodes, and the copies in and out.
#pragma once

#include "placement/assignment.h"
#include "placement/placement.h"

namespace triga {

// The seconds that a step of `tokens` should take.
double estimate_step(const Graph& graph, const Placement& placement, const Assignment& assignment,
                     size_t tokens);

// By node, the devices that make that least. If `decode` is given, attention that runs elsewhere there also
// pays for handing over its keys and values.
std::vector<size_t> cheapest_devices(const Graph& graph, const Placement& placement, const Bars& bars,
                                     size_t tokens, const Assignment* decode);

}  // namespace triga
