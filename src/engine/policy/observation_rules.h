// What an observation's values must be, and the noise that one without any gets.
#pragma once

#include <cstdint>
#include <span>

#include "triga/policy.h"

namespace triga {

constexpr size_t kMaxViewEdge = 16384;

// All but the cameras' names and the task.
void check_observation(const Observation& observation, const PolicyInfo& info);

// Standard normal values, which depend on the seed alone.
void fill_noise(uint64_t seed, std::span<float> noise);

}  // namespace triga
