#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "engine/policy/policy_job.h"

namespace triga {

// Takes a stream of jobs through some lanes, each on a thread of its own, and keeps their order. A lane
// starts a job only once it has handed on its last, so that what falls behind waits in the queue, where a
// newer one can replace it. Any thread may call it.
class PolicyPipeline {
 public:
  using Work = std::function<void(size_t lane, PolicyJob&)>;

  struct Finished {
    JobPool::Lease job;  // with a failure, if its work threw
    size_t dropped = 0;  // since the last that had none
  };

  PolicyPipeline(size_t lanes, size_t queue_size, Work work);
  ~PolicyPipeline();

  // The most jobs that it ever holds.
  static size_t capacity(size_t lanes, size_t queue_size) { return lanes + 2 * queue_size; }

  // These are as Policy's.
  uint64_t submit(JobPool::Lease job);
  std::optional<Finished> next(std::optional<double> timeout);
  bool is_busy();
  void reset();

 private:
  void run_lane(size_t lane);
  void add_to(std::vector<JobPool::Lease>& queue, JobPool::Lease job) const;
  void stop();

  size_t queue_size_;
  Work work_;

  std::mutex mutex_;
  std::condition_variable changed_;
  // What waits for each lane, oldest first; and then what waits for the caller.
  std::vector<std::vector<JobPool::Lease>> queues_;
  uint64_t submitted_ = 0;
  uint64_t settled_ = 0;  // jobs up to this number were given out, dropped or forgotten
  size_t dropped_ = 0;
  bool is_stopping_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace triga
