// From one failed run to the condition under which it fails.
#pragma once

#include <memory>
#include <span>

#include "placement/verify/trial.h"

namespace triga::verify {

Finding wrong_result(Segment nodes, const Outcome& failure, Fault::Condition condition, std::string detail);

// For a trial of one node. `steps` are those of the check. `failure` becomes the least one that was seen.
Finding bisect_node(Trial& trial, std::span<const Step> steps, Outcome& failure);

// For a trial of a window whose nodes pass alone. It and `failure` become those of the fewest nodes that
// fail.
Finding bisect_window(std::unique_ptr<Trial>& trial, Outcome& failure);

}  // namespace triga::verify
