// Loading a robot policy for a command, and saying what ran.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/json.h"
#include "cli/arguments.h"
#include "diagnose/owned_observation.h"
#include "engine/policy/policy_model.h"

namespace triga::cli {

struct LoadedPolicy {
  std::shared_ptr<PolicyModel> model;
  PolicyOptions options;  // checked
  double seconds;         // without any download
};

// Pulls what it lacks, with a progress bar.
LoadedPolicy load_policy(const PolicyOptions& options, const CommonOptions& common);

// For bench and profile: a policy, and the observation in `file` or else a made-up one. They show no action,
// so they can do without statistics.
struct PolicyWorkload {
  LoadedPolicy loaded;
  OwnedObservation observation;
};

PolicyWorkload load_workload(const PolicyOptions& options, const std::optional<std::string>& file,
                             const CommonOptions& common, bool fuse = true);

// These are as for a language model, in loading.h. In place of `placement`, the JSON has `stages`.
std::string describe_run(const LoadedPolicy& loaded);
std::string describe_load(const LoadedPolicy& loaded);
void add_run(Json& result, const LoadedPolicy& loaded);

}  // namespace triga::cli
