// The stages of a robot policy, in the order in which they run.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string_view>

namespace triga {

enum class PolicyStage { kVision, kPrefix, kExpert };

inline constexpr std::array kPolicyStages = {PolicyStage::kVision, PolicyStage::kPrefix,
                                             PolicyStage::kExpert};

template <class T>
struct ByStage : std::array<T, kPolicyStages.size()> {
  T& operator[](PolicyStage stage) { return this->data()[static_cast<size_t>(stage)]; }
  const T& operator[](PolicyStage stage) const { return this->data()[static_cast<size_t>(stage)]; }
};

// The names of a stage's nodes start with it.
inline std::string_view stage_name(PolicyStage stage) {
  return stage == PolicyStage::kVision ? "vision" : stage == PolicyStage::kPrefix ? "prefix" : "expert";
}

inline std::optional<PolicyStage> parse_policy_stage(std::string_view name) {
  for (const PolicyStage stage : kPolicyStages) {
    if (name == stage_name(stage)) return stage;
  }
  return std::nullopt;
}

}  // namespace triga
