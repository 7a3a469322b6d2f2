#include "cli/verify_command.h"

#include <vector>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/spelling.h"
#include "cli/output.h"
#include "cli/progress_bar.h"
#include "diagnose/verification.h"
#include "engine/options.h"
#include "placement/profile_json.h"
#include "platform/files.h"
#include "platform/terminal.h"

namespace triga::cli {
namespace {

LLMOptions settle(const LLMOptions& options) {
  if (!can_verify_with(options.parallel_config)) {
    throw UsageError(
        "verify tries every node that the device takes, so --ngl, --op-filter, --min-offload-rows and "
        "--no-device-check do not go with it");
  }
  try {
    return checked(options);
  } catch (const Error& error) {
    throw UsageError(error.what());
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

}  // namespace

bool verify_devices(const VerifyCommand& command, const CommonOptions& common) {
  VerifyOptions how{.is_short = command.is_short,
                    .case_folder = expand_user(command.case_folder),
                    .pull = {make_progress_bar(common)}};
  if (common.log_level <= LogLevel::kInfo && error_terminal_columns()) how.on_trial = show_trial;
  how.on_verified = [&](const Verified& verified, bool has_encoder) {
    set_status_line("");
    if (!common.json) print(describe(verified, has_encoder));
  };
  const Verification verification = verify_model(settle(command.options), how);
  if (common.json) print_json(to_json(verification));
  return verification.ok();
}

}  // namespace triga::cli
