#include "diagnose/policy_profile.h"

#include <memory>
#include <utility>

#include "diagnose/phase_recorder.h"
#include "engine/policy/policy_model.h"

namespace triga {

Profile profile_policy(PolicyModel& model, const Observation& observation, bool keep_timeline) {
  const Stopwatch clock;
  ByStage<std::unique_ptr<PhaseRecorder>> recorders;
  for (const PolicyStage stage : kPolicyStages) {
    const auto observe = [&model, stage](RunObserver* observer) {
      model.take_turn(stage).placed.set_observer(observer);
    };
    recorders[stage] =
        std::make_unique<PhaseRecorder>(std::string(stage_name(stage)), observe, clock, keep_timeline);
  }
  ActionChunk chunk;
  model.predict(observation, chunk);

  Profile profile;
  for (const PolicyStage stage : kPolicyStages) {
    profile.phases.push_back(std::move(*recorders[stage]).finish_at_its_runs());
    profile.phases.back().counts_rows = true;
  }
  // Last, as for a language model.
  profile.limits = model.take_turn(PolicyStage::kExpert).placed.host().measure_limits();
  if (profile.limits) profile.limits->bf16_peak = profile.limits->f32_peak;  // it keeps activations in f32
  return profile;
}

}  // namespace triga
