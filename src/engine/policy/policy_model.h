#pragma once

#include <memory>
#include <span>
#include <string>

#include "base/policy_stage.h"
#include "engine/encoder_stage.h"
#include "engine/policy/policy_files.h"
#include "formats/policy/policy_units.h"
#include "models/policies/policy_network.h"
#include "triga/policy.h"

namespace triga {

// A policy on its devices. Any thread may call it.
class PolicyModel {
 public:
  // `options` are checked ones.
  PolicyModel(const PolicyFiles& files, const PolicyOptions& options);
  ~PolicyModel();

  const PolicyInfo& info() const;
  const PolicyConfig& config() const;
  const PolicyUnits& units() const;
  size_t weight_bytes() const;
  std::string describe_weights() const;
  std::string describe_devices();

  // As Model's.
  StageTurn take_turn(PolicyStage stage);

  // As Policy::predict. own_units, unless it is empty, gets the actions before they become the robot's.
  void predict(const Observation& observation, ActionChunk& chunk, std::span<float> own_units = {});
};

// How a stage is placed, and so how it is checked.
PlaceRequest stage_request(PolicyStage stage, const PolicyFiles& files, const PolicyOptions& options,
                           const PolicyConfig& config, const PolicyFamily& family);

// A Policy on a model that is loaded already.
Policy make_policy(std::shared_ptr<PolicyModel> model, size_t queue_size = 0);

}  // namespace triga
