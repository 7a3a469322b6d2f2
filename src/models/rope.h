#pragma once

#include "formats/model_config.h"
#include "graph/ops.h"

namespace triga {

// How fast each pair of a head's values turns, with the config's scaling applied.
op::RopeAngles rope_angles(const RopeConfig& rope);

}  // namespace triga
