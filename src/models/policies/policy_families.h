// The families of robot policies. `own` is checkpoint.config.family.
#pragma once

#include <optional>

#include "models/policies/policy_network.h"

namespace triga {

PolicyNetwork build_policy_family(const PolicyCheckpoint& checkpoint, std::optional<DType> weight_dtype,
                                  const SmolVlaConfig& own);
PolicyNetwork build_policy_family(const PolicyCheckpoint& checkpoint, std::optional<DType> weight_dtype,
                                  const Pi0Config& own);

}  // namespace triga
