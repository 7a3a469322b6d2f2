#include "diagnose/policy_bench.h"

#include <algorithm>

#include "base/error.h"
#include "base/stopwatch.h"
#include "diagnose/bench.h"
#include "engine/policy/policy_model.h"
#include "placement/report.h"

namespace triga {
namespace {

// Feeds a policy, and takes its chunks.
class ObservationStream {
 public:
  ObservationStream(const std::shared_ptr<PolicyModel>& model, const Observation& observation,
                    const StreamPlan& plan)
      : observation_(observation),
        rate_(plan.rate),
        policy_(make_policy(model, rate_ ? plan.queue_size : model->lanes().size() + 1)) {
    // One for each lane; take() adds the one that waits.
    for (size_t lane = 0; !rate_ && lane < model->lanes().size(); ++lane) policy_.submit(observation_);
  }

  const ActionChunk& take() {
    if (!rate_) {
      policy_.submit(observation_);
      const bool was_under_way = policy_.next(chunk_);
      TRIGA_CHECK(was_under_way);
      return chunk_;
    }
    do {
      if (const double now = clock_.seconds(); now >= due_) {
        policy_.submit(observation_);
        // A host that is too slow for the rate owes no observations later.
        due_ = std::max(due_ + 1 / *rate_, now);
      }
    } while (!policy_.next(chunk_, std::max(due_ - clock_.seconds(), 0.0)));
    return chunk_;
  }

 private:
  Observation observation_;
  std::optional<double> rate_;
  Policy policy_;
  ActionChunk chunk_;
  Stopwatch clock_;
  double due_ = 0;  // by the clock: the next observation
};

}  // namespace

double Latencies::median() const { return triga::median(each); }
double Latencies::worst() const { return each.empty() ? 0 : std::ranges::max(each); }

PolicyTimes time_predictions(PolicyModel& model, const Observation& observation, size_t repetitions) {
  ActionChunk chunk;
  model.predict(observation, chunk);  // the warm-up
  std::vector<PolicyProfile> runs;
  for (size_t repetition = 0; repetition < repetitions; ++repetition) {
    model.predict(observation, chunk);
    runs.push_back(chunk.profile);
  }
  const auto all = [&](double PolicyProfile::* time) {
    std::vector<double> values(runs.size());
    std::ranges::transform(runs, values.begin(), time);
    return values;
  };
  return {.prepare = median(all(&PolicyProfile::prepare_time)),
          .stages = {{{median(all(&PolicyProfile::vision_time)), median(all(&PolicyProfile::prefix_time)),
                       median(all(&PolicyProfile::expert_time))}}},
          .latencies = {all(&PolicyProfile::latency)},
          .prefix_tokens = chunk.profile.prefix_tokens};
}

std::string main_device(PolicyModel& model, PolicyStage stage) {
  const StageTurn turn = model.take_turn(stage);
  const RanOn shares = shares_of(turn.placed, turn.placed.nodes_run());
  if (shares.empty()) return devices_in_use(turn.placed).front()->id;
  return std::ranges::max_element(shares, {}, &RanOn::value_type::second)->first;
}

SlowestDevice find_slowest_device(PolicyModel& model, const PolicyTimes& times) {
  SlowestDevice slowest;
  for (const PolicyStage stage : kPolicyStages) {
    SlowestDevice device{main_device(model, stage)};
    for (const PolicyStage other : kPolicyStages) {
      if (main_device(model, other) == device.id) device.seconds += times.stages[other];
    }
    if (device.seconds >= slowest.seconds) slowest = device;
  }
  return slowest;
}

StreamTimes time_stream(const std::shared_ptr<PolicyModel>& model, const Observation& observation,
                        const StreamPlan& plan) {
  ObservationStream stream(model, observation, plan);
  for (size_t lane = 0; lane < model->lanes().size(); ++lane) stream.take();  // the warm-up

  StreamTimes times;
  const Stopwatch watch;
  for (size_t taken = 0; taken < plan.chunks; ++taken) {
    const ActionChunk& chunk = stream.take();
    times.dropped += chunk.dropped;
    times.latencies.each.push_back(chunk.profile.latency);
  }
  times.chunks_per_second = static_cast<double>(plan.chunks) / watch.seconds();
  return times;
}

}  // namespace triga
