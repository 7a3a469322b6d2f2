#pragma once

#include "diagnose/profile.h"
#include "triga/policy.h"

namespace triga {

class PolicyModel;

// Times every step of one prediction, with a phase for each stage. The caller has warmed the model up.
Profile profile_policy(PolicyModel& model, const Observation& observation, bool keep_timeline);

}  // namespace triga
