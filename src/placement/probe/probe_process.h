// Whatever meets an untried driver runs in triga-probe, a child process, so that a crash or a hang there is a
// finding. A job is a JSON object with a "job" member, and the child answers with JSON messages.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/json.h"

namespace triga {

struct ProbeOutcome {
  enum class End { kDone, kCrashed, kHung };

  End end = End::kDone;
  std::string detail;  // such as "SIGABRT, after it wrote: ..." or "no word for 60 s"
};

// What a job calls in the child, and what the parent hears.
using ProbeMessenger = std::function<void(const Json& message)>;

// Seconds. Long enough for a slow machine to compile a driver's shaders for the first time.
constexpr double kProbePatience = 120;

// The child has hung once it sends no message for `patience` seconds, or for TRIGA_PROBE_TIMEOUT if that is
// set. Its log is passed on to ours, and an Error that the job throws is thrown here, with its kind. A child
// that is killed from outside has shown nothing about a driver, so that throws too.
ProbeOutcome run_probe(const Json& job, const ProbeMessenger& on_message, double patience = kProbePatience);

// The child's side: does the parent's job with `run_job`, and gives the exit status.
int serve_probe(std::string_view parent_version,
                void (*run_job)(const Json& job, const ProbeMessenger& send));

// Triga's. The two sides must agree on it.
std::string_view probe_version();

}  // namespace triga
