// From actions that are wrong to the nodes that make them so.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/policy_stage.h"
#include "graph/graph.h"
#include "placement/fault.h"

namespace triga {

// By a device's id: the names of the nodes that it may not run. No two stages share a name.
using Quarantines = std::map<std::string, std::set<std::string>>;

// One prediction.
struct ActionRun {
  double error = 0;                                // infinite if an action was not finite
  std::map<std::string, std::string> offloaded{};  // by a node's name: its accelerator
};

struct ActionFault {
  PolicyStage stage;
  std::string device;
  Fault fault;
};

// `failure` is what `predict` gives with `quarantines`. While its error is over `allowed`, and anything is
// offloaded, this finds a node at fault and adds to them. The last prediction has them as they are left.
std::vector<ActionFault> bisect_actions(const ByStage<Graph>& graphs, double allowed, ActionRun failure,
                                        Quarantines& quarantines,
                                        const std::function<ActionRun(const Quarantines&)>& predict);

}  // namespace triga
