#include "engine/policy/policy_job.h"

#include <algorithm>

namespace triga {
namespace {

size_t floats_of_job(const JobSizes& sizes) {
  return sizes.patches + sizes.views + sizes.memory + sizes.robot_state + sizes.state + sizes.flow +
         sizes.actions;
}

}  // namespace

PolicyJob::PolicyJob(const JobSizes& sizes)
    : pages(floats_of_job(sizes) * sizeof(float), "a prediction"), nodes_run(sizes.devices) {
  auto* next = reinterpret_cast<float*>(pages.data());
  const auto carve = [&](size_t floats) {
    next += floats;
    return std::span(next - floats, floats);
  };
  patches = carve(sizes.patches);
  views = carve(sizes.views);
  memory = carve(sizes.memory);
  flow = carve(sizes.flow);
  actions = carve(sizes.actions);
  state = carve(sizes.state);
  robot_state = carve(sizes.robot_state);
  task.reserve(sizes.task_tokens);
}

void JobPool::GiveBack::operator()(PolicyJob* job) const {
  job->failure = nullptr;
  const std::lock_guard lock(pool->mutex_);
  pool->idle_.push_back(job);
}

void JobPool::add_job() {
  idle_.reserve(all_.size() + 1);
  all_.push_back(std::make_unique<PolicyJob>(sizes_));
  idle_.insert(idle_.begin(), all_.back().get());
}

JobPool::Lease JobPool::take() {
  const std::lock_guard lock(mutex_);
  if (idle_.empty()) add_job();
  PolicyJob* job = idle_.back();
  idle_.pop_back();
  job->age.lap();
  job->profile = {};
  job->number = 0;
  std::ranges::fill(job->nodes_run, 0);
  return {job, {this}};
}

void JobPool::stock(size_t count) {
  const std::lock_guard lock(mutex_);
  while (idle_.size() < count) add_job();
}

}  // namespace triga
