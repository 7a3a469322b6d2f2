#include "triga/policy.h"

#include <atomic>
#include <mutex>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "engine/options.h"
#include "engine/policy/policy_model.h"
#include "engine/policy/policy_pipeline.h"

namespace triga {

struct Policy::Impl {
  Impl(std::shared_ptr<PolicyModel> loaded, size_t size) : model(std::move(loaded)), queue_size(size) {}

  // A policy that only predicts has no threads of its own.
  PolicyPipeline& pipeline() {
    const std::lock_guard lock(starting);
    if (!started) {
      const size_t lanes = model->lanes().size();
      // With one that is being submitted, and one that is being taken.
      model->jobs().stock(PolicyPipeline::capacity(lanes, queue_size) + 2);
      started = std::make_unique<PolicyPipeline>(
          lanes, queue_size, [this](size_t lane, PolicyJob& job) { model->run_lane(lane, job); });
    }
    return *started;
  }

  PolicyPipeline* pipeline_if_started() {
    const std::lock_guard lock(starting);
    return started.get();
  }

  std::shared_ptr<PolicyModel> model;
  size_t queue_size;
  std::atomic<bool> has_told_of_drops = false;
  std::mutex starting;
  std::unique_ptr<PolicyPipeline> started;
};

struct PolicyAccess {
  static Policy make(std::shared_ptr<PolicyModel> model, size_t queue_size) {
    return Policy(std::make_unique<Policy::Impl>(std::move(model), queue_size));
  }
};

Policy make_policy(std::shared_ptr<PolicyModel> model, size_t queue_size) {
  settle_size(queue_size, "queue_size", 1, kMaxPolicyQueue);
  return PolicyAccess::make(std::move(model), queue_size);
}

Policy::Policy(const PolicyOptions& options) {
  const PolicyOptions settled = checked(options);
  impl_ = std::make_unique<Impl>(std::make_shared<PolicyModel>(resolve_policy(settled), settled),
                                 settled.queue_size);
}

Policy::Policy(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Policy::~Policy() = default;
Policy::Policy(Policy&&) noexcept = default;
Policy& Policy::operator=(Policy&&) noexcept = default;

const PolicyInfo& Policy::info() const { return impl_->model->info(); }

void Policy::predict(const Observation& observation, ActionChunk& chunk) {
  impl_->model->predict(observation, chunk);
}

ActionChunk Policy::predict(const Observation& observation) {
  ActionChunk chunk;
  predict(observation, chunk);
  return chunk;
}

uint64_t Policy::submit(const Observation& observation) {
  PolicyPipeline& pipeline = impl_->pipeline();
  return pipeline.submit(impl_->model->admit(observation));
}

bool Policy::next(ActionChunk& chunk, std::optional<double> timeout) {
  if (timeout && !(*timeout >= 0)) {
    chunk.actions.clear();
    fail(ErrorKind::kInvalidArgument, "the timeout is {}, and must be 0 or more seconds", *timeout);
  }
  const std::optional<PolicyPipeline::Finished> finished = impl_->pipeline().next(timeout);
  if (!finished) return false;
  chunk.actions.clear();
  if (finished->job->failure) std::rethrow_exception(finished->job->failure);

  impl_->model->deliver(*finished->job, chunk);
  chunk.dropped = finished->dropped;
  if (chunk.dropped != 0 && !impl_->has_told_of_drops.exchange(true)) {
    log_warning(
        "observations come faster than their actions are made and taken, so stale ones are dropped: {} so "
        "far. Each chunk counts those before it.",
        chunk.dropped);
  }
  return true;
}

bool Policy::is_busy() const {
  PolicyPipeline* pipeline = impl_->pipeline_if_started();
  return pipeline != nullptr && pipeline->is_busy();
}

void Policy::reset() {
  if (PolicyPipeline* pipeline = impl_->pipeline_if_started()) pipeline->reset();
}

}  // namespace triga
