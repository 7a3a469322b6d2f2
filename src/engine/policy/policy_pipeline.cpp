#include "engine/policy/policy_pipeline.h"

#include <algorithm>
#include <chrono>
#include <utility>

namespace triga {
namespace {

JobPool::Lease take_oldest(std::vector<JobPool::Lease>& queue) {
  JobPool::Lease job = std::move(queue.front());
  queue.erase(queue.begin());
  return job;
}

}  // namespace

PolicyPipeline::PolicyPipeline(size_t lanes, size_t queue_size, Work work)
    : queue_size_(queue_size), work_(std::move(work)), queues_(lanes + 1) {
  for (auto& queue : queues_) queue.reserve(queue_size);
  try {
    for (size_t lane = 0; lane < lanes; ++lane) threads_.emplace_back([this, lane] { run_lane(lane); });
  } catch (...) {
    stop();
    throw;
  }
}

PolicyPipeline::~PolicyPipeline() { stop(); }

void PolicyPipeline::stop() {
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
  }
  changed_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void PolicyPipeline::add_to(std::vector<JobPool::Lease>& queue, JobPool::Lease job) const {
  if (queue.size() == queue_size_) take_oldest(queue);
  queue.push_back(std::move(job));
}

uint64_t PolicyPipeline::submit(JobPool::Lease job) {
  const std::lock_guard lock(mutex_);
  job->number = ++submitted_;
  add_to(queues_.front(), std::move(job));
  changed_.notify_all();
  return submitted_;
}

void PolicyPipeline::run_lane(size_t lane) {
  const bool is_last = lane + 2 == queues_.size();
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] {
      return is_stopping_ || (!queues_[lane].empty() && (is_last || queues_[lane + 1].empty()));
    });
    if (is_stopping_) return;
    JobPool::Lease job = take_oldest(queues_[lane]);
    changed_.notify_all();

    lock.unlock();
    try {
      if (!job->failure) work_(lane, *job);
    } catch (...) {
      job->failure = std::current_exception();
    }
    lock.lock();

    if (job->number > settled_) add_to(queues_[lane + 1], std::move(job));
    changed_.notify_all();
  }
}

std::optional<PolicyPipeline::Finished> PolicyPipeline::next(std::optional<double> timeout) {
  constexpr double kLongestWait = 1e9;  // more would overflow the clock
  std::vector<JobPool::Lease>& finished = queues_.back();
  std::unique_lock lock(mutex_);
  if (timeout) {
    changed_.wait_for(lock, std::chrono::duration<double>(std::min(*timeout, kLongestWait)),
                      [&] { return !finished.empty(); });
  } else {
    changed_.wait(lock, [&] { return !finished.empty() || settled_ == submitted_; });
  }
  if (finished.empty()) return std::nullopt;

  Finished result{take_oldest(finished)};
  dropped_ += result.job->number - settled_ - 1;
  settled_ = result.job->number;
  if (!result.job->failure) result.dropped = std::exchange(dropped_, 0);
  changed_.notify_all();
  return result;
}

// The newest job is never dropped, so it is the last to be settled.
bool PolicyPipeline::is_busy() {
  const std::lock_guard lock(mutex_);
  return settled_ != submitted_;
}

void PolicyPipeline::reset() {
  const std::lock_guard lock(mutex_);
  for (auto& queue : queues_) queue.clear();
  settled_ = submitted_;
  dropped_ = 0;
  changed_.notify_all();
}

}  // namespace triga
