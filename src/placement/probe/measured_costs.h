#pragma once

#include <set>

#include "placement/device_profile.h"
#include "placement/probe/probe_process.h"

namespace triga {

// The costs that are measured only once a model needs them.
struct CostNeeds {
  std::set<DType> formats;  // of the weights that it multiplies by
  bool delta_rule = false;
  bool dense_attention = false;
};

CostNeeds needs_of(const Graph& graph);

// From the profile. What that lacks is measured first, in a child process, and kept. `device` is the info of
// an open one: the CPU with its threads, or an accelerator in its power mode.
// An op on which the device fails costs infinitely much, with a warning. Throws kDevice if no more is left.
DeviceCosts measured_costs(const DeviceInfo& device, const CostNeeds& needs, const ProfileFolder& profiles);
// The child's side of that.
void run_costs_job(const Json& job, const ProbeMessenger& send);

}  // namespace triga
