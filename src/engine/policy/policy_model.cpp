// PolicyModel: from an observation to its actions.
#include "engine/policy/policy_model.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "engine/policy/observation_rules.h"
#include "engine/sampler.h"

namespace triga {

StageTurn PolicyModel::take_turn(PolicyStage stage) {
  return {std::unique_lock(turns_[turn_of_[stage]]), stages_[stage]->placed()};
}

void PolicyModel::predict(const Observation& observation, ActionChunk& chunk, std::span<float> own_units) {
  chunk.actions.clear();
  const JobPool::Lease job = admit(observation);
  for (size_t lane = 0; lane < lanes_.size(); ++lane) run_lane(lane, *job);
  deliver(*job, chunk);

  TRIGA_CHECK(own_units.empty() || own_units.size() == chunk.actions.size());
  for (size_t i = 0; i < own_units.size(); ++i)
    own_units[i] = job->flow[i / info_.action_size * info_.noise_size + i % info_.action_size];
}

JobPool::Lease PolicyModel::admit(const Observation& observation) {
  JobPool::Lease job = jobs_->take();
  cameras_.check(observation.views);
  if (info_.state_size != config_.state_size && observation.state.size() == config_.state_size) {
    fail(ErrorKind::kInvalidArgument,
         "the state has {} values, as config.json says, and its statistics have {}", config_.state_size,
         info_.state_size);
  }
  check_observation(observation, info_);
  tasks_.encode(observation.task, job->task);

  std::ranges::copy(observation.state, job->robot_state.begin());
  units_.to_policy(job->robot_state, job->state.first(info_.state_size));  // its padding stays 0
  if (!all_finite(job->state))
    fail(ErrorKind::kInvalidArgument,
         "the state lies so far from its statistics that it is not finite once normalised");

  if (observation.noise.empty()) {
    fill_noise(observation.seed ? *observation.seed : next_seed_++, job->flow);
  } else {
    std::ranges::copy(observation.noise, job->flow.begin());
  }
  const size_t floats = job->patches.size() / cameras_.size();
  for (const CameraView& view : observation.views) {
    try {
      family_->fill_patches({{view.width, view.height}, view.pixels, view.channels_first},
                            job->patches.subspan(cameras_.place_of(view) * floats, floats));
    } catch (const Error& error) {
      fail(error.kind(), "the camera {}: {}", quote(view.camera), error.what());
    }
  }
  job->profile.prepare_time = job->age.seconds();
  return job;
}

void PolicyModel::run_lane(size_t lane, PolicyJob& job) {
  const StageTurn turn = take_turn(lanes_[lane].front());
  Stopwatch watch;
  for (const PolicyStage stage : lanes_[lane]) {
    switch (stage) {
      case PolicyStage::kVision:
        run_vision(job);
        job.profile.vision_time = watch.lap();
        break;
      case PolicyStage::kPrefix:
        run_prefix(job);
        job.profile.prefix_time = watch.lap();
        break;
      case PolicyStage::kExpert:
        run_expert(job);
        job.profile.expert_time = watch.lap();
        break;
    }
  }
  job.profile.latency = job.age.seconds();
}

void PolicyModel::run_step(PolicyStage stage, const StageStep& step, std::span<float> result,
                           PolicyJob& job) {
  const std::span<const size_t> counts = stages_[stage]->run(step, result);
  for (size_t device = 0; device < counts.size(); ++device)
    job.nodes_run[device_index_[stage][device]] += counts[device];
  if (!all_finite(result)) {
    fail(ErrorKind::kNumeric,
         "the result of the {} stage is not finite, so there is no action. The weights may be damaged, or "
         "the observation far from any in training.",
         stage_name(stage));
  }
}

void PolicyModel::run_vision(PolicyJob& job) {
  const StageRows rows = stages_[PolicyStage::kVision]->rows();
  const size_t patch_floats = job.patches.size() / cameras_.size();
  const size_t view_floats = job.views.size() / cameras_.size();
  for (size_t view = 0; view < cameras_.size(); ++view) {
    std::ranges::copy(job.patches.subspan(view * patch_floats, patch_floats), rows.inputs[0]);
    run_step(PolicyStage::kVision, {rows.token_ids.size()},
             job.views.subspan(view * view_floats, view_floats), job);
  }
}

void PolicyModel::run_prefix(PolicyJob& job) {
  StageRunner& prefix = *stages_[PolicyStage::kPrefix];
  const StageStep step = family_->fill_prefix({job.views, job.task, marks_, job.state}, prefix.rows());
  job.profile.prefix_tokens = step.rows;
  run_step(PolicyStage::kPrefix, step, job.memory.first(step.rows * prefix.result_width()), job);
}

void PolicyModel::run_expert(PolicyJob& job) {
  StageRunner& expert = *stages_[PolicyStage::kExpert];
  const size_t prefix_rows = job.profile.prefix_tokens;
  expert.give_memory(prefix_rows, job.memory.data());

  // Euler's method, from the noise at time 1 to the actions at time 0.
  const auto pace = static_cast<float>(-1.0 / static_cast<double>(config_.flow_steps));
  for (size_t step = 0; step < config_.flow_steps; ++step) {
    run_step(PolicyStage::kExpert,
             family_->fill_expert({prefix_rows, job.state, job.flow, step}, expert.rows()), velocity_, job);
    for (size_t i = 0; i < velocity_.size(); ++i) job.flow[i] += pace * velocity_[i];
  }

  const size_t size = info_.action_size;
  for (size_t i = 0; i < info_.chunk_size; ++i)
    units_.to_robot(job.flow.subspan(i * info_.noise_size, size), job.robot_state,
                    job.actions.subspan(i * size, size));
  if (!all_finite(job.actions))
    fail(ErrorKind::kNumeric, "an action is not finite in the robot's units, so there is none");
}

void PolicyModel::deliver(const PolicyJob& job, ActionChunk& chunk) const {
  // Entries that stay are not made again.
  const auto nodes_on = [&](const std::string& id) {
    const auto found = std::ranges::find(device_ids_, id);
    return found == device_ids_.end() ? 0 : job.nodes_run[found - device_ids_.begin()];
  };
  std::erase_if(chunk.ran_on, [&](const auto& entry) { return nodes_on(entry.first) == 0; });
  const auto total = static_cast<double>(std::reduce(job.nodes_run.begin(), job.nodes_run.end()));
  for (const std::string& id : device_ids_) {
    if (const size_t nodes = nodes_on(id); nodes != 0) chunk.ran_on[id] = static_cast<double>(nodes) / total;
  }

  PolicyProfile& profile = chunk.profile = job.profile;
  const double working =
      profile.prepare_time + profile.vision_time + profile.prefix_time + profile.expert_time;
  profile.wait_time = std::max(profile.latency - working, 0.0);
  chunk.observation = job.number;
  chunk.dropped = 0;
  chunk.actions.assign(job.actions.begin(), job.actions.end());
}

}  // namespace triga
