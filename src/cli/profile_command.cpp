#include "cli/profile_command.h"

#include <fstream>
#include <functional>

#include <nlohmann/json.hpp>

#include "cli/loading.h"
#include "cli/model_kind.h"
#include "cli/output.h"
#include "cli/policy_times.h"
#include "cli/profile_table.h"
#include "diagnose/call_summary.h"
#include "diagnose/chrome_trace.h"
#include "diagnose/governor_check.h"
#include "diagnose/policy_profile.h"
#include "diagnose/profile.h"
#include "diagnose/verdict.h"
#include "platform/files.h"

namespace triga::cli {
namespace {

using Limits = std::optional<DeviceLimits>;

Json cost_json(const std::string& name, const Cost& cost, const Limits& limits) {
  const Work& work = cost.work;
  const Verdict verdict = limits ? judge(cost, *limits) : Verdict{};
  const bool judged = verdict.share() > 0;
  return {{"name", name},
          {"calls", cost.calls},
          {"time", cost.seconds},
          {"bytes", work.bytes()},
          {"weight_bytes", work.weight_bytes},
          {"kv_bytes", work.kv_bytes},
          {"operations", work.operations()},
          {"int8_operations", work.int8_operations},
          {"bf16_operations", work.bf16_operations},
          {"f32_operations", work.f32_operations},
          {"bound", judged ? Json(verdict.bound_by_memory() ? "memory" : "arithmetic") : Json()},
          {"share_of_limit", judged ? Json(verdict.share()) : Json()}};
}

Json report_json(const CallReport& report) {
  Json result = {{"submits", report.submits}, {"bytes_in", report.bytes_in}, {"bytes_out", report.bytes_out}};
  for (const CallPart& part : kCallParts) {
    const auto& seconds = report.*part.seconds;
    result["split"][std::string(part.name)] = seconds ? Json(*seconds) : Json();
  }
  return result;
}

Json calls_json(const CallSummary& summary) {
  const auto calls = static_cast<double>(summary.calls);
  Json result = {{"name", summary.device},
                 {"calls", summary.calls},
                 {"time", summary.seconds},
                 {"time_per_call", summary.seconds / calls},
                 {"nodes_per_call", static_cast<double>(summary.nodes) / calls},
                 {"most_nodes", summary.most_nodes},
                 {"chains", Json::array()}};
  for (const auto& [length, count] : summary.chains)
    result["chains"].push_back({{"length", length}, {"count", count}});
  result.update(report_json(summary.reports));
  return result;
}

Json phase_json(const PhaseProfile& phase, const Limits& limits) {
  Json result = {{"tokens", phase.tokens},
                 {"batches", phase.batches},
                 {"time", phase.interval.seconds},
                 {"speed", phase.tokens / phase.interval.seconds},
                 {"schedule_time", phase.schedule_time ? Json(*phase.schedule_time) : Json()},
                 {"sample_time", phase.sample_time ? Json(*phase.sample_time) : Json()},
                 {"verdict", limits ? Json(describe_verdict(phase, *limits)) : Json()},
                 {"model", cost_json("model", phase.model(), limits)},
                 {"accelerators", Json::array()}};
  for (const CallSummary& summary : summarize_calls(phase))
    result["accelerators"].push_back(calls_json(summary));
  for (const auto& [name, cost] : phase.by(&StepCost::device))
    result["devices"].push_back(cost_json(name, cost, limits));
  for (const auto& [name, cost] : phase.by(&StepCost::op))
    result["ops"].push_back(cost_json(name, cost, limits));
  for (const StepCost& step : phase.steps) {
    Json entry = cost_json(step.name, step.cost, limits);
    entry.update({{"op", step.op}, {"device", step.device}, {"nodes", step.nodes}});
    if (step.cost.offloaded) {
      entry["chains"] = step.chains;
      entry.update(report_json(step.reports));
    }
    result["steps"].push_back(std::move(entry));
  }
  return result;
}

Json limits_json(const Limits& limits) {
  if (!limits) return nullptr;
  return {{"bandwidth", limits->bandwidth},
          {"int8_peak", limits->int8_peak},
          {"bf16_peak", limits->bf16_peak},
          {"f32_peak", limits->f32_peak},
          {"cache_bytes", limits->cache_bytes}};
}

// The trace's path is tried first, so that a bad one does not cost a run. A run that fails leaves an earlier
// trace be.
Profile with_any_trace(const ProfileCommand& command,
                       const std::function<Profile(bool keep_timeline)>& measure) {
  if (!command.trace_file) return measure(false);
  const std::filesystem::path path = expand_user(*command.trace_file);
  if (!std::ofstream(path, std::ios::app)) fail_on_file("write to", path);
  Profile profile = measure(true);
  std::ofstream file(path);
  write_chrome_trace(file, profile.phases);
  if (!file.flush()) fail_on_file("write to", path);
  return profile;
}

void add_profile(Json& result, const Profile& profile, const ProfileCommand& command) {
  result["limits"] = limits_json(profile.limits);
  result["fusion"] = !command.no_fusion;
  for (const PhaseProfile& phase : profile.phases)
    result["phases"][phase.name] = phase_json(phase, profile.limits);
}

void show_policy_profile(const PolicyOptions& policy, const ProfileCommand& command,
                         const CommonOptions& options) {
  const PolicyWorkload work =
      load_workload(policy, command.observation_file, options, /*fuse=*/!command.no_fusion);
  PolicyModel& model = *work.loaded.model;
  Json result;
  std::string heading;
  const Profile profile = with_any_trace(command, [&](bool keep_timeline) {
    const PolicyTimes times = time_predictions(model, work.observation.view(), command.plan.repetitions);
    // Now, as measuring the limits takes more memory than a policy may.
    result = times_json(times, work.loaded);
    heading = times_table(times, work.loaded);
    return profile_policy(model, work.observation.view(), keep_timeline);
  });
  if (!options.json)
    return print(fmt::format("{}\n{}{}", heading, command.no_fusion ? "without fusion\n" : "",
                             profile_table(profile, options.verbose)));
  add_profile(result, profile, command);
  print_json(result);
}

}  // namespace

void run(const ProfileCommand& command, const CommonOptions& options) {
  BenchPlan plan = command.plan;
  check_governors(command.strict);
  const LocatedModel located = locate_model(command.options, command.policy, options);
  if (located.policy) return show_policy_profile(*located.policy, command, options);
  check_can_profile(located.path);

  const Loaded loaded =
      load(sized_for_profile(plan, located.in(command.options)), options, /*needs_tokenizer=*/false,
           /*fuse=*/!command.no_fusion, [&](EngineArgs& args) { fit_to_speech_model(plan, args); });
  const Profile profile = with_any_trace(
      command, [&](bool keep_timeline) { return run_profile(loaded.args, plan, keep_timeline); });
  if (options.json) {
    Json result = {{"depth", plan.depth}, {"parallel", plan.sequences}, {"load_time", loaded.seconds}};
    add_run(result, loaded.args);
    add_profile(result, profile, command);
    return print_json(result);
  }
  print(fmt::format("{}\n{} at once, at depth {}{}; loaded in {}\n{}", describe_run(loaded.args),
                    plan.sequences, plan.depth, command.no_fusion ? ", without fusion" : "",
                    describe_load(loaded), profile_table(profile, options.verbose)));
}

}  // namespace triga::cli
