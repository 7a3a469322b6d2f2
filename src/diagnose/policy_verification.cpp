#include "diagnose/policy_verification.h"

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "diagnose/action_comparison.h"
#include "engine/options.h"

namespace triga {
namespace {

// Formats that are over the bar leave no placement within it. A device may then be as far from the CPU as the
// CPU is from float32, as it rounds the same inputs in another way.
double allowed_to_devices(double of_formats) {
  return of_formats <= kActionBar ? kActionBar : 2 * of_formats + kActionBar;
}

bool has_quantized_formats(const PolicyOptions& options) {
  return is_quantized(parse_weight_dtype(options.weight_dtype).value_or(DType::kF32)) ||
         is_quantized(parse_kv_dtype(options.kv_dtype));
}

class PolicyCheck {
 public:
  PolicyCheck(const PolicyOptions& options, const VerifyOptions& how)
      : options_(options), how_(how), files_(resolve_policy(options, how.pull)) {
    const PolicyCheckpoint checkpoint = open_policy(files_.policy, files_.backbone);
    PolicyNetwork network = build_policy(checkpoint, parse_weight_dtype(options.weight_dtype));
    graphs_ = std::move(network.graphs);
    for (const PolicyStage stage : kPolicyStages) {
      requests_[stage] = stage_request(stage, files_, options, checkpoint.config, *network.family);
      // With fewer rows, a later load with more cameras would check again, and replace what is found here.
      requests_[stage].sizes.step_tokens = network.family->most_rows(stage, checkpoint.config.cameras.size());
      result_.nodes += graphs_[stage].body().size();
    }
  }

  Verification run() && {
    // First, so that an observation that does not suit is refused at once.
    log_info("predicting actions on the CPU, in float32 and as the options have it");
    const ActionComparison comparison(files_, options_, how_);
    const ActionDifference formats = comparison.from_float32(comparison.on_cpu());
    ComparedActions compared{.formats = formats,
                             .allowed = allowed_to_devices(formats.own),
                             .is_quantized = has_quantized_formats(options_)};

    for (const PolicyStage stage : kPolicyStages) {
      for (const DeviceInfo& device : devices_to_verify(requests_[stage].choice, options_.parallel_config))
        check_stage(stage, device);
    }
    const auto is_usable = [](const Verified& verified) { return verified.report.check.unusable.empty(); };
    if (std::ranges::all_of(result_.devices, is_usable)) compare_actions(comparison, compared);
    result_.actions = compared;
    for (const Verified& verified : result_.devices) {
      if (how_.on_verified) how_.on_verified(verified, true);
    }
    return std::move(result_);
  }

 private:
  CheckRequest check_request(PolicyStage stage, const DeviceInfo& device) const {
    return requests_[stage].check_of(device, graphs_[stage]);
  }

  ProfileFolder profiles(PolicyStage stage) const { return ProfileFolder(requests_[stage].profile_folder); }

  void check_stage(PolicyStage stage, const DeviceInfo& device) {
    log_info("checking {} against the reference, on the {} stage", device.id, stage_name(stage));
    const CheckRequest request = check_request(stage, device);
    const Verified& verified = result_.devices.emplace_back(
        verify_stage(stage_name(stage), request, options_.parallel_config.threads, how_));
    if (!device.is_accelerator()) return;

    // A later run goes by the record, which may hold more than a short check has found.
    std::vector<Fault> faults = verified.report.check.faults;
    if (const std::optional<ModelCheck> record = recorded_check(request, profiles(stage)))
      faults.insert(faults.end(), record->faults.begin(), record->faults.end());
    std::set<std::string>& all = quarantines_[device.id];
    std::set<std::string>& fatal = fatal_quarantines_[device.id];
    for (const Fault& fault : faults) {
      all.insert(fault.quarantined.begin(), fault.quarantined.end());
      if (fault.kind != Fault::Kind::kWrongResult)
        fatal.insert(fault.quarantined.begin(), fault.quarantined.end());
    }
  }

  void compare_actions(const ActionComparison& comparison, ComparedActions& compared) {
    ActionComparison::Actions last = comparison.on_cpu();
    const auto predict = [&](const Quarantines& quarantines) {
      const Verified& checked_last = result_.devices.back();
      if (how_.on_trial) how_.on_trial(checked_last.device, checked_last.nodes, checked_last.nodes, true);
      ActionComparison::Prediction prediction = comparison.on_devices(requests_, quarantines);
      log_debug("with {} nodes offloaded, the actions are off by {:.2g}", prediction.run.offloaded.size(),
                prediction.run.error);
      last = std::move(prediction.actions);
      return std::move(prediction.run);
    };
    const auto is_on_cpu = [](const Verified& verified) { return verified.device.id == "CPU"; };
    ActionRun run;
    if (!std::ranges::all_of(result_.devices, is_on_cpu)) {
      log_info("predicting actions on the devices");
      run = predict(fatal_quarantines_);
    }
    compared.before = comparison.from_float32(last);

    if (quarantines_ != fatal_quarantines_) run = predict(quarantines_);
    for (ActionFault& found :
         bisect_actions(graphs_, compared.allowed, std::move(run), quarantines_, predict))
      record(std::move(found));
    compared.after = comparison.from_float32(last);
    compared.devices = ActionComparison::difference(last, comparison.on_cpu());
  }

  void record(ActionFault found) {
    Verified& verified = *std::ranges::find_if(result_.devices, [&](const Verified& each) {
      return each.stage == stage_name(found.stage) && each.device.id == found.device;
    });
    record_faults(check_request(found.stage, verified.device), {&found.fault, 1}, profiles(found.stage));
    verified.report.check.faults.push_back(std::move(found.fault));
  }

  const PolicyOptions& options_;
  const VerifyOptions& how_;
  PolicyFiles files_;
  ByStage<Graph> graphs_;
  ByStage<PlaceRequest> requests_;
  // Each has every accelerator.
  Quarantines quarantines_;
  Quarantines fatal_quarantines_;  // of nodes that would take this process with them
  Verification result_;
};

}  // namespace

Verification verify_policy(const PolicyOptions& options, const VerifyOptions& how) {
  return PolicyCheck(options, how).run();
}

}  // namespace triga
