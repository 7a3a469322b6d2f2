// Runs a benchmark's workload once, through the engine, and times every step of it.
#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "devices/device.h"
#include "diagnose/bench.h"
#include "diagnose/phase_profile.h"

namespace triga {

struct Profile {
  std::vector<PhaseProfile> phases;    // any encoder, prefill, then decode; without one that is skipped
  std::optional<DeviceLimits> limits;  // the host's
};

// As sized_for(), with room for the tokens that the engine samples.
LLMOptions sized_for_profile(BenchPlan plan, LLMOptions options);

// Throws for a model that has no ops of ours.
void check_can_profile(const std::filesystem::path& model);

// `args` is completed, from options sized for the profile. The plan's repetitions are ignored.
Profile run_profile(const EngineArgs& args, const BenchPlan& plan, bool keep_timeline);

}  // namespace triga
