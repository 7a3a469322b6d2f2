// verify_model's work for a robot policy: each stage on its devices, and then whole actions.
#pragma once

#include "diagnose/verification.h"
#include "triga/policy.h"

namespace triga {

// `options` are checked ones. Those of `how` that they have too are not read.
Verification verify_policy(const PolicyOptions& options, const VerifyOptions& how);

}  // namespace triga
