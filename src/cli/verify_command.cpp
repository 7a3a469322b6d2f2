#include "cli/verify_command.h"

#include <cmath>
#include <optional>
#include <vector>

#include <nlohmann/json.hpp>

#include "base/spelling.h"
#include "cli/model_kind.h"
#include "cli/observation_file.h"
#include "cli/output.h"
#include "cli/progress_bar.h"
#include "diagnose/policy_verification.h"
#include "engine/options.h"
#include "engine/policy/policy_files.h"
#include "placement/profile_json.h"
#include "platform/files.h"
#include "platform/terminal.h"

namespace triga::cli {
namespace {

void refuse_placing(const LLMOptions& options) {
  if (!can_verify_with(options.parallel_config)) {
    throw UsageError(
        "verify tries every node that the device takes, so --ngl, --op-filter, --min-offload-rows and "
        "--no-device-check do not go with it");
  }
}

void show_trial(const DeviceInfo&, size_t done, size_t nodes, bool is_whole_output) {
  set_status_line(is_whole_output ? "the whole output" : fmt::format("node {} of {}", done, nodes));
}

std::string describe(const Fault& fault, bool is_quarantined) {
  std::string what(name(fault.kind));
  if (fault.kind == Fault::Kind::kWrongResult)
    what = fmt::format("off by {:.2g} where {:.2g} is allowed", fault.error, fault.tolerance);
  std::string text = fmt::format("  {} at {}: {}\n    {}\n", fault.op, fault.node, what, fault.detail);
  if (const size_t count = fault.quarantined.size(); is_quarantined)
    text += fmt::format("    {} node{} will stay on the CPU\n", count, count == 1 ? "" : "s");
  if (!fault.case_file.empty()) text += fmt::format("    a case for the vendor: {}\n", fault.case_file);
  return text;
}

std::string describe(const Verified& verified, bool names_stage) {
  const auto& [stage, nodes, device, report, seconds] = verified;
  const std::vector<Fault>& faults = report.check.faults;
  const std::string verdict = verified.ok() ? "ok"
                              : !report.check.unusable.empty()
                                  ? "unusable, as " + report.check.unusable
                                  : fmt::format("{} fault{}", faults.size(), faults.size() == 1 ? "" : "s");
  std::string text = fmt::format("{} ({}){}: {}\n", device.id, device.description,
                                 names_stage ? fmt::format(", {}", stage) : "", verdict);
  for (const Fault& fault : faults) text += describe(fault, device.is_accelerator());
  text += fmt::format(
      "  tried {} of {} nodes and {} fusions in {:.1f} s; the closest pass took {:.0f}% of its tolerance\n",
      report.nodes_tried, nodes, report.windows_tried, seconds, 100 * report.closest);
  if (report.output) {
    text += fmt::format("  the whole output{} is off by {:.2g} where {:.2g} is allowed\n",
                        faults.empty() ? "" : ", after quarantine,", report.output->error,
                        report.output->tolerance);
  }
  if (report.peak_memory) text += fmt::format("  it held at most {}\n", format_bytes(*report.peak_memory));
  return text;
}

std::string describe(const ActionDifference& difference) {
  if (!std::isfinite(difference.own)) return "not finite";
  return fmt::format("off by {:.2g}, or {:.2g} in the robot's units", difference.own, difference.robot);
}

std::string describe(const ComparedActions& actions, const PolicyOptions& options) {
  std::string text = fmt::format("actions, against the CPU in float32: {} the bar of {}\n",
                                 !actions.after ? "not compared with"
                                 : actions.ok() ? "within"
                                                : "over",
                                 kActionBar);
  text += fmt::format("  on the CPU, with --weight-dtype {} and --kv-dtype {}: {}\n", options.weight_dtype,
                      options.kv_dtype, describe(actions.formats));
  if (actions.formats.own > kActionBar)
    text += "    that is what those formats cost on this CPU, and no device's fault\n";
  if (!actions.before || !actions.after || !actions.devices) return text + "  a device is unusable\n";
  if (actions.before->own != actions.after->own) {
    text += fmt::format("  on the devices, before quarantine: {}\n", describe(*actions.before));
    text += fmt::format("  after quarantine: {}\n", describe(*actions.after));
  } else if (actions.devices->own != 0) {
    text += fmt::format("  on the devices: {}\n", describe(*actions.after));
  }
  if (actions.devices->own != 0)
    text += fmt::format("    against the CPU with the same formats: {}\n", describe(*actions.devices));
  return text;
}

Verification verify_on_observation(const PolicyOptions& options, const ObservationArguments& given,
                                   VerifyOptions how) {
  const std::optional<OwnedObservation> seen =
      given.file ? std::optional(read_observation(*given.file)) : std::nullopt;
  const std::optional<NpyMatrix> noise =
      given.noise_file ? std::optional(read_noise(*given.noise_file)) : std::nullopt;
  how.observe = [&](const PolicyInfo& info, Observation& observation) {
    if (seen) observation = seen->view();
    observation.seed = given.seed;
    if (!noise) return;
    check_noise_shape(*noise, given.noise_file.value_or(""), info.chunk_size, info.noise_size);
    observation.noise = noise->values;
  };
  return verify_policy(options, how);
}

}  // namespace

bool verify_devices(const VerifyCommand& command, const CommonOptions& common) {
  VerifyOptions how{.is_short = command.is_short,
                    .case_folder = expand_user(command.case_folder),
                    .pull = {make_progress_bar(common)}};
  if (common.log_level <= LogLevel::kInfo && error_terminal_columns()) how.on_trial = show_trial;
  how.on_verified = [&](const Verified& verified, bool has_stages) {
    set_status_line("");
    if (!common.json) print(describe(verified, has_stages));
  };
  refuse_placing(command.options);
  Verification verification;
  if (const LocatedModel located = locate_model(command.options, command.policy, common); located.policy) {
    const PolicyOptions options = as_usage([&] { return checked(*located.policy); });
    verification = verify_on_observation(options, command.observation, how);
    if (!common.json && verification.actions) print(describe(*verification.actions, options));
  } else {
    verification = verify_model(as_usage([&] { return checked(located.in(command.options)); }), how);
  }
  if (common.json) print_json(to_json(verification));
  return verification.ok();
}

}  // namespace triga::cli
