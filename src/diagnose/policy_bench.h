// Times a robot policy: one prediction after another, or a stream of them as a pipeline. Times are seconds.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/policy_stage.h"
#include "triga/policy.h"

namespace triga {

class PolicyModel;

struct Latencies {
  std::vector<double> each;

  double median() const;
  double worst() const;
};

// Of predictions that ran alone. Its times are medians.
struct PolicyTimes {
  double prepare = 0;
  ByStage<double> stages{};
  Latencies latencies;
  size_t prefix_tokens = 0;
};

// After a warm-up. `repetitions` is at least 1.
PolicyTimes time_predictions(PolicyModel& model, const Observation& observation, size_t repetitions);

// A stage's time counts for the device that runs most of its nodes.
struct SlowestDevice {
  std::string id;
  double seconds = 0;  // for each chunk

  double chunks_per_second() const { return 1 / seconds; }
};

SlowestDevice find_slowest_device(PolicyModel& model, const PolicyTimes& times);
std::string main_device(PolicyModel& model, PolicyStage stage);

struct StreamPlan {
  size_t chunks = 0;  // to time
  // Observations a second, as from a camera. With none, the pipeline is kept full and nothing is dropped.
  std::optional<double> rate;
  size_t queue_size = 0;  // with a rate; as in PolicyOptions
};

struct StreamTimes {
  double chunks_per_second = 0;
  size_t dropped = 0;
  Latencies latencies;  // from each submit to its chunk
};

// The pipeline is full before the first chunk that is timed, and still is after the last.
StreamTimes time_stream(const std::shared_ptr<PolicyModel>& model, const Observation& observation,
                        const StreamPlan& plan);

}  // namespace triga
