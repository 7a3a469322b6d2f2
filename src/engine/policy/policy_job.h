// One prediction, as it passes from stage to stage.
#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "base/stopwatch.h"
#include "platform/pages.h"
#include "triga/policy.h"

namespace triga {

// In floats, unless it says otherwise.
struct JobSizes {
  size_t patches = 0;
  size_t views = 0;
  size_t memory = 0;
  size_t robot_state = 0;
  size_t state = 0;
  size_t flow = 0;
  size_t actions = 0;
  size_t task_tokens = 0;
  size_t devices = 0;
};

struct PolicyJob {
  explicit PolicyJob(const JobSizes& sizes);

  Pages pages;  // behind the spans; what a waiting job has not touched takes no memory

  // From the observation.
  std::span<float> patches;  // [views, patches, their values]
  std::span<float> robot_state;
  std::span<float> state;  // in the policy's units, padded
  std::span<float> flow;   // [chunk_size, noise_size]: noise, which the expert turns into actions
  std::vector<TokenId> task;

  // From the stages.
  std::span<float> views;         // vision's result
  std::span<float> memory;        // the prefix's, of profile.prefix_tokens rows
  std::span<float> actions;       // in the robot's units
  std::vector<size_t> nodes_run;  // by the model's devices

  Stopwatch age;
  PolicyProfile profile;
  uint64_t number = 0;  // in a stream
  std::exception_ptr failure;
};

// Lends jobs, and makes one only when all are out. Any thread may call it, and it outlives them.
class JobPool {
 public:
  struct GiveBack {
    JobPool* pool = nullptr;
    void operator()(PolicyJob* job) const;
  };
  using Lease = std::unique_ptr<PolicyJob, GiveBack>;

  explicit JobPool(const JobSizes& sizes) : sizes_(sizes) {}

  Lease take();
  // Makes as many more as it takes to have this many idle.
  void stock(size_t count);

 private:
  void add_job();

  JobSizes sizes_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<PolicyJob>> all_;
  std::vector<PolicyJob*> idle_;  // with room for all; the last is the one last used
};

}  // namespace triga
