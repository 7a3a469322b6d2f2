#include "placement/verify/device_check.h"

#include <algorithm>
#include <iterator>

#include "base/log.h"
#include "base/stopwatch.h"
#include "placement/verify/check_messages.h"
#include "placement/verify/fingerprint.h"

namespace triga {
namespace {

// A record serves later runs too, so a check's longest step is at least the default one. No option lengthens
// those of a policy's prefix and expert, which need only be longer than the check's small steps.
size_t rows_to_try(const CheckRequest& request) {
  const bool is_fixed = request.source.policy_stage.value_or(PolicyStage::kVision) != PolicyStage::kVision;
  return std::clamp<size_t>(request.step_tokens, is_fixed ? 32 : 512, 4096);
}

std::string describe_stage(const ModelSource& source) {
  if (source.policy_stage) return fmt::format("policy's {} stage", stage_name(*source.policy_stage));
  return source.is_encoder ? "model's encoder" : "model";
}

// A device that is invariant only on request then runs other kernels, which have a record of their own.
std::string record_name(const CheckRequest& request) {
  const bool other_kernels = request.batch_invariant && request.device.invariant_on_request;
  return verify::fingerprint(request.graph, request.kv_format.dtype) + (other_kernels ? "-invariant" : "");
}

// A check that is shorter, or has shorter steps, sees too little to lift what was found. It can only add.
void record(ModelCheck& recorded, const ModelCheck& check) {
  if (check.depth >= recorded.depth && check.rows >= recorded.rows) {
    recorded = check;
    return;
  }
  recorded.depth = std::max(recorded.depth, check.depth);
  recorded.rows = std::max(recorded.rows, check.rows);
  for (const Fault& fault : check.faults) {
    const auto covers = [&](const Fault& known) {
      return std::ranges::count(known.quarantined, fault.node) != 0;
    };
    if (std::ranges::none_of(recorded.faults, covers)) recorded.faults.push_back(fault);
  }
  if (recorded.unusable.empty()) recorded.unusable = check.unusable;
}

}  // namespace

std::optional<ModelCheck> recorded_check(const CheckRequest& request, const ProfileFolder& profiles) {
  const DeviceProfile profile = profiles.read(request.device);
  const auto found = profile.checks.find(record_name(request));
  if (found == profile.checks.end()) return std::nullopt;
  return found->second;
}

void record_faults(const CheckRequest& request, std::span<const Fault> faults,
                   const ProfileFolder& profiles) {
  profiles.update(request.device, [&](DeviceProfile& profile) {
    // A new record would claim a check that has not been made.
    const auto found = profile.checks.find(record_name(request));
    if (found != profile.checks.end()) std::ranges::copy(faults, std::back_inserter(found->second.faults));
  });
}

verify::Report run_check(const CheckRequest& request, const CheckOptions& options,
                         const ProfileFolder& profiles) {
  const std::filesystem::path cases =
      options.case_folder.empty() ? profiles.path() / "cases" : options.case_folder;
  verify::CheckJob job{request.device.id,
                       request.power_mode,
                       request.source,
                       verify::fingerprint(request.graph, request.kv_format.dtype),
                       {options.depth, request.kv_format, rows_to_try(request), options.threads,
                        absolute(cases), request.batch_invariant}};
  const auto attempt = [&](const verify::CheckLog& so_far,
                           const verify::Listener& listener) -> std::optional<verify::Death> {
    job.so_far.assign(so_far.passes().begin(), so_far.passes().end());
    job.so_far.insert(job.so_far.end(), so_far.findings().begin(), so_far.findings().end());
    const ProbeOutcome outcome = verify::run_in_child(job, [&](const verify::Event& event) {
      listener(event);
      if (options.listener) options.listener(event);
    });
    if (outcome.end == ProbeOutcome::End::kDone) return std::nullopt;
    return verify::Death{outcome.end == ProbeOutcome::End::kHung ? Fault::Kind::kHang : Fault::Kind::kCrash,
                         outcome.detail};
  };
  verify::Report report = verify::supervise(request.graph, options.depth, attempt);
  report.check.rows = rows_to_try(request);
  if (request.device.is_accelerator()) {
    profiles.update(request.device, [&](DeviceProfile& profile) {
      record(profile.checks[record_name(request)], report.check);
    });
  }
  return report;
}

ModelCheck sufficient_check(const CheckRequest& request, const ProfileFolder& profiles) {
  const std::optional<ModelCheck> earlier = recorded_check(request, profiles);
  if (earlier && (earlier->rows >= rows_to_try(request) || !earlier->unusable.empty())) return *earlier;

  log_info("{} has not run this {} {}before; checking it against the reference", request.device.id,
           describe_stage(request.source), earlier ? "in steps this long " : "");
  const Stopwatch watch;
  const ModelCheck check = run_check(request, {}, profiles).check;
  log_info("{} {} its short check, in {:.1f} s", request.device.id,
           check.faults.empty() && check.unusable.empty() ? "passed" : "finished", watch.seconds());
  ModelCheck merged = earlier.value_or(ModelCheck());
  record(merged, check);
  return merged;
}

}  // namespace triga
