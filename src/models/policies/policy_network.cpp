#include "models/policies/policy_network.h"

#include "models/policies/policy_families.h"

namespace triga {

PolicyNetwork build_policy(const PolicyCheckpoint& checkpoint, std::optional<DType> weight_dtype) {
  return std::visit([&](const auto& own) { return build_policy_family(checkpoint, weight_dtype, own); },
                    checkpoint.config.family);
}

}  // namespace triga
