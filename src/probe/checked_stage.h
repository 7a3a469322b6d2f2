// The graph that a check is of, built again in the child.
#pragma once

#include "placement/verify/device_check.h"

namespace triga::probe {

struct CheckedStage {
  Graph graph;
  verify::StageFacts facts;
};

CheckedStage build_checked_stage(const ModelSource& source);

}  // namespace triga::probe
