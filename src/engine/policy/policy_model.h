#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "base/policy_stage.h"
#include "engine/encoder_stage.h"
#include "engine/policy/camera_set.h"
#include "engine/policy/policy_files.h"
#include "engine/policy/policy_job.h"
#include "engine/policy/stage_runner.h"
#include "engine/policy/task_encoder.h"
#include "formats/policy/policy_units.h"
#include "models/policies/policy_network.h"
#include "triga/policy.h"

namespace triga {

// A policy on its devices. Any thread may call it.
class PolicyModel {
 public:
  // For a diagnosis: changes how a stage is placed. With one, coarse dtypes give no warning.
  using Adjust = std::function<void(PolicyStage, PlaceRequest&)>;

  // `options` are checked ones.
  PolicyModel(const PolicyFiles& files, const PolicyOptions& options, const Adjust& adjust = {});

  const PolicyInfo& info() const { return info_; }
  const PolicyUnits& units() const { return units_; }
  size_t weight_bytes() const { return weight_bytes_; }
  const std::string& describe_weights() const { return weights_; }
  std::string describe_devices();

  // Stages that share devices take turns. What falls back from an accelerator to the CPU does not count.
  bool shares_devices(PolicyStage a, PolicyStage b) const { return turn_of_[a] == turn_of_[b]; }
  // The runs of consecutive stages that share devices. A prediction keeps its turn through each.
  const std::vector<std::span<const PolicyStage>>& lanes() const { return lanes_; }
  // As Model's. Hold one at a time.
  StageTurn take_turn(PolicyStage stage);

  // As Policy::predict. own_units, unless it is empty, gets the actions before they become the robot's.
  void predict(const Observation& observation, ActionChunk& chunk, std::span<float> own_units = {});

  // A prediction in its parts: admit, each lane in order, deliver.
  JobPool::Lease admit(const Observation& observation);
  void run_lane(size_t lane, PolicyJob& job);
  void deliver(const PolicyJob& job, ActionChunk& chunk) const;
  JobPool& jobs() { return *jobs_; }

 private:
  PolicyModel(const PolicyFiles& files, const PolicyOptions& options, const Adjust& adjust,
              const PolicyCheckpoint& checkpoint);

  void place_stages(ByStage<Graph> graphs, const PolicyFiles& files, const PolicyOptions& options,
                    const Adjust& adjust);
  void find_lanes();
  JobSizes job_sizes() const;

  void run_vision(PolicyJob& job);
  void run_prefix(PolicyJob& job);
  void run_expert(PolicyJob& job);
  void run_step(PolicyStage stage, const StageStep& step, std::span<float> result, PolicyJob& job);

  PolicyConfig config_;
  PolicyUnits units_;
  CameraSet cameras_;
  TaskEncoder tasks_;
  PolicyInfo info_;
  std::unique_ptr<const PolicyFamily> family_;
  std::vector<TokenId> marks_;  // the family's special tokens
  size_t weight_bytes_ = 0;
  std::string weights_;

  ByStage<std::unique_ptr<StageRunner>> stages_;
  std::vector<std::string> device_ids_;        // of all stages
  ByStage<std::vector<size_t>> device_index_;  // for each of a stage's devices, its place among those
  ByStage<std::mutex> turns_;
  ByStage<PolicyStage> turn_of_{};  // the first stage with which it shares devices
  std::vector<std::span<const PolicyStage>> lanes_;

  std::vector<float> velocity_;  // the expert's result
  std::unique_ptr<JobPool> jobs_;
  std::atomic<uint64_t> next_seed_;
};

// How a stage is placed, and so how it is checked.
PlaceRequest stage_request(PolicyStage stage, const PolicyFiles& files, const PolicyOptions& options,
                           const PolicyConfig& config, const PolicyFamily& family);

// A Policy on a model that is loaded already.
Policy make_policy(std::shared_ptr<PolicyModel> model, size_t queue_size = 0);

}  // namespace triga
