#include "diagnose/action_comparison.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"

namespace triga {
namespace {

double largest_difference(const std::vector<float>& a, const std::vector<float>& b) {
  if (a.empty() || b.empty()) return INFINITY;
  double largest = 0;
  for (size_t i = 0; i < a.size(); ++i) largest = std::max(largest, std::abs(double{a[i]} - b[i]));
  return largest;
}

PolicyOptions on_the_cpu(PolicyOptions options) {
  options.parallel_config = {.device = "cpu", .threads = options.parallel_config.threads};
  return options;
}

void note_offloaded(const PlacedGraph& placed, ActionRun& run) {
  const Assignment& seats = placed.route(kPrefill).assignment();
  for (size_t node = 0; node < seats.size(); ++node) {
    if (seats[node].device == kHost) continue;
    run.offloaded[placed.graph().nodes[node].name] =
        placed.placement().devices[seats[node].device].device->info().id;
  }
}

}  // namespace

ActionComparison::ActionComparison(const PolicyFiles& files, const PolicyOptions& options,
                                   const VerifyOptions& how)
    : files_(files), cpu_options_(on_the_cpu(options)) {
  {
    PolicyOptions exact = cpu_options_;
    exact.weight_dtype = exact.kv_dtype = "f32";
    PolicyModel model(files, exact);
    observation_ = made_up_.emplace(made_up_observation(model.info(), model.units())).view();
    if (how.observe) how.observe(model.info(), observation_);
    if (observation_.noise.empty() && !observation_.seed) observation_.seed = 0;
    // What goes wrong here is the fault of the policy or the observation.
    ActionChunk chunk;
    float32_.own.resize(model.info().chunk_size * model.info().action_size);
    model.predict(observation_, chunk, float32_.own);
    float32_.robot = std::move(chunk.actions);
  }
  PolicyModel model(files, cpu_options_, [](PolicyStage, PlaceRequest&) {});
  on_cpu_ = predict(model);
}

ActionComparison::Actions ActionComparison::predict(PolicyModel& model) const {
  std::vector<float> own(float32_.own.size());
  ActionChunk chunk;
  try {
    model.predict(observation_, chunk, own);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kNumeric) throw;
    return {};
  }
  return {std::move(own), std::move(chunk.actions)};
}

// It starts from the CPU's options, so that no load looks for the devices again.
ActionComparison::Prediction ActionComparison::on_devices(const ByStage<PlaceRequest>& requests,
                                                          const Quarantines& quarantines) const {
  PolicyModel model(files_, cpu_options_, [&](PolicyStage stage, PlaceRequest& request) {
    request.choice = requests[stage].choice;
    request.config = requests[stage].config;
    request.quarantine = [&](const DeviceInfo& device) { return quarantines.at(device.id); };
  });
  Prediction prediction{predict(model)};
  prediction.run.error = from_float32(prediction.actions).own;
  for (const PolicyStage stage : kPolicyStages) note_offloaded(model.take_turn(stage).placed, prediction.run);
  return prediction;
}

ActionDifference ActionComparison::difference(const Actions& a, const Actions& b) {
  return {largest_difference(a.own, b.own), largest_difference(a.robot, b.robot)};
}

}  // namespace triga
