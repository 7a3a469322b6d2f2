// A check as a job of triga-probe: what the two processes say to each other. They are of one build.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "placement/probe/probe_process.h"
#include "placement/verify/device_check.h"
#include "placement/verify/events.h"

namespace triga::verify {

struct CheckJob {
  std::string device;
  std::optional<PowerMode> power_mode;
  ModelSource source;
  std::string fingerprint;  // of the graph that `source` must give
  Settings settings;        // the child finds the stage's facts for itself
  std::vector<Event> so_far;
};

// In the parent.
ProbeOutcome run_in_child(const CheckJob& job, const Listener& listener);

// In the child.
CheckJob read_job(const Json& job);
void send_event(const ProbeMessenger& send, const Event& event);

}  // namespace triga::verify
