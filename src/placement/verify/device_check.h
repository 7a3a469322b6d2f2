// Checking an accelerator against the reference, on one model. docs/verify.md has the method.
#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>

#include "base/policy_stage.h"
#include "placement/device_profile.h"
#include "placement/verify/supervisor.h"

namespace triga {

// All that another process needs to build the same graph.
struct ModelSource {
  std::filesystem::path path;  // absolute
  std::string weight_file;
  std::optional<DType> weight_dtype;
  size_t context = 0;       // as in CheckpointOptions
  std::string mmproj;       // likewise
  bool is_encoder = false;  // the graph is its tower's
  // For a policy. Its vision stage is an encoder too.
  std::optional<PolicyStage> policy_stage{};
  std::filesystem::path backbone{};
};

struct CheckRequest {
  const DeviceInfo& device;
  const Graph& graph;
  const ModelSource& source;
  KvFormat kv_format;
  size_t step_tokens = 0;  // the most in a step
  std::optional<PowerMode> power_mode;
  bool batch_invariant = false;
};

struct CheckOptions {
  ModelCheck::Depth depth = ModelCheck::Depth::kShort;
  size_t threads = 0;                 // on the host; 0 is the CPU's default
  std::filesystem::path case_folder;  // by default "cases", among the profiles
  verify::Listener listener;          // may be empty
};

// What the profile has of an earlier check, if anything.
std::optional<ModelCheck> recorded_check(const CheckRequest& request, const ProfileFolder& profiles);

// Adds to that what was found in some other way.
void record_faults(const CheckRequest& request, std::span<const Fault> faults, const ProfileFolder& profiles);

// Runs a check in a child process, and records what it finds of an accelerator.
verify::Report run_check(const CheckRequest& request, const CheckOptions& options,
                         const ProfileFolder& profiles);

// The record, after a short check if there was none or its steps were shorter than the request's.
ModelCheck sufficient_check(const CheckRequest& request, const ProfileFolder& profiles);

}  // namespace triga
