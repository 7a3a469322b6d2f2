// Checks the devices that a user names against the reference, on one model: what every front end's verify
// does.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "hub/store.h"
#include "placement/device_choice.h"
#include "placement/verify/device_check.h"
#include "triga/options.h"
#include "triga/policy.h"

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

// In a policy's own units.
inline constexpr double kActionBar = 2.9e-3;

// The largest in a chunk of actions; infinite if one is not finite.
struct ActionDifference {
  double own = 0;  // in the policy's units
  double robot = 0;
};

// All but `devices` are from the CPU's actions in float32. Those that are optional are empty if a device is
// unusable.
struct ComparedActions {
  ActionDifference formats;                   // of the CPU's, with the dtypes that were asked for
  double allowed = 0;                         // before a device is blamed
  std::optional<ActionDifference> before{};   // of the devices', with only crashes and hangs in quarantine
  std::optional<ActionDifference> after{};    // with all of the quarantine
  std::optional<ActionDifference> devices{};  // between the actions of `after` and of `formats`
  bool is_quantized = false;                  // the weights or the cache

  // What wide formats cost is the CPU's own rounding, which a run on other devices does not have.
  bool ok() const {
    return after && after->own <= kActionBar && (formats.own <= kActionBar || !is_quantized);
  }
};

struct Verification {
  size_t nodes = 0;                          // of the model
  std::vector<Verified> devices;             // in the order in which the stages run
  std::optional<ComparedActions> actions{};  // for a policy

  bool ok() const;
};

// The callbacks may be empty, and may throw to cancel.
struct VerifyOptions {
  bool is_short = false;
  std::filesystem::path case_folder;  // as in CheckOptions
  hub::PullOptions pull;
  // Before each trial: of the stage's nodes up to `done`, or of its whole output.
  std::function<void(const DeviceInfo&, size_t done, size_t nodes, bool is_whole_output)> on_trial;
  std::function<void(const Verified&, bool has_stages)> on_verified;

  // Only for a policy, and as in PolicyOptions.
  std::string statistics{};
  std::string backbone{};
  std::vector<std::string> cameras{};
  // May change the made-up observation, or replace it with one that outlives the call of verify_model.
  std::function<void(const PolicyInfo&, Observation&)> observe{};
};

// False if it says where nodes run. That would do nothing here, and no one should be left to believe it did.
bool can_verify_with(const ParallelConfig& config);

// For a language model or a policy. It checks `options`, whose stages may be those of either.
Verification verify_model(const LLMOptions& options, const VerifyOptions& how);

// The parts of that which both kinds share.
std::vector<DeviceInfo> devices_to_verify(DeviceChoice choice, const ParallelConfig& config);
Verified verify_stage(std::string_view stage, const CheckRequest& request, size_t threads,
                      const VerifyOptions& how);

// docs/verify.md has its members.
Json to_json(const Verification& verification);

}  // namespace triga
