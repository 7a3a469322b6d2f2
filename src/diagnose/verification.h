// Checks the devices that a user names against the reference, on one model: what every front end's verify
// does.
#pragma once

#include <filesystem>
#include <functional>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "hub/store.h"
#include "placement/verify/device_check.h"
#include "triga/options.h"

namespace triga {

// One device, on one stage of the model.
struct Verified {
  std::string_view stage;  // a literal
  size_t nodes = 0;        // of the stage
  DeviceInfo device;
  verify::Report report;
  double seconds = 0;

  bool ok() const { return report.check.faults.empty() && report.check.unusable.empty(); }
};

struct Verification {
  size_t nodes = 0;               // of the model
  std::vector<Verified> devices;  // for an encoder, and then for the text

  bool ok() const;
};

// The callbacks may be empty, and may throw to cancel.
struct VerifyOptions {
  bool is_short = false;
  std::filesystem::path case_folder;  // as in CheckOptions
  hub::PullOptions pull;
  // Before each trial: of the stage's nodes up to `done`, or of its whole output.
  std::function<void(const DeviceInfo&, size_t done, size_t nodes, bool is_whole_output)> on_trial;
  std::function<void(const Verified&, bool has_encoder)> on_verified;
};

// False if it says where nodes run. That would do nothing here, and no one should be left to believe it did.
bool can_verify_with(const ParallelConfig& config);

// `options` are checked ones.
Verification verify_model(const LLMOptions& options, const VerifyOptions& how);

// docs/verify.md has its members.
Json to_json(const Verification& verification);

}  // namespace triga
