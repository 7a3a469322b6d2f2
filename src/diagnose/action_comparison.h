// A policy's actions on one observation, against those of the CPU in float32.
#pragma once

#include <optional>
#include <vector>

#include "diagnose/action_bisection.h"
#include "diagnose/owned_observation.h"
#include "diagnose/verification.h"
#include "engine/policy/policy_model.h"

namespace triga {

// It loads the policy for each prediction, and so holds one at a time.
class ActionComparison {
 public:
  // Empty if the actions were not finite.
  struct Actions {
    std::vector<float> own;  // [chunk_size, action_size]
    std::vector<float> robot;
  };

  struct Prediction {
    Actions actions;
    ActionRun run;
  };

  // Makes the CPU's two predictions. Its arguments outlive it.
  ActionComparison(const PolicyFiles& files, const PolicyOptions& options, const VerifyOptions& how);

  // With the options' dtypes.
  const Actions& on_cpu() const { return on_cpu_; }
  Prediction on_devices(const ByStage<PlaceRequest>& requests, const Quarantines& quarantines) const;

  ActionDifference from_float32(const Actions& actions) const { return difference(actions, float32_); }
  static ActionDifference difference(const Actions& a, const Actions& b);

 private:
  Actions predict(PolicyModel& model) const;

  const PolicyFiles& files_;
  PolicyOptions cpu_options_;
  std::optional<OwnedObservation> made_up_;
  Observation observation_;
  Actions float32_;
  Actions on_cpu_;
};

}  // namespace triga
