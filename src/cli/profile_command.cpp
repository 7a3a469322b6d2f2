#include "cli/profile_command.h"

#include <fstream>

#include <nlohmann/json.hpp>

#include "cli/loading.h"
#include "cli/output.h"
#include "cli/profile_table.h"
#include "diagnose/call_summary.h"
#include "diagnose/chrome_trace.h"
#include "diagnose/governor_check.h"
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

// The path is tried first, so that a bad one does not cost a run. A run that fails leaves an earlier trace
// be.
Profile profile_with_trace(const EngineArgs& args, const BenchPlan& plan, const std::filesystem::path& path) {
  if (!std::ofstream(path, std::ios::app)) fail_on_file("write to", path);
  Profile profile = run_profile(args, plan, /*keep_timeline=*/true);
  std::ofstream file(path);
  write_chrome_trace(file, profile.phases);
  if (!file.flush()) fail_on_file("write to", path);
  return profile;
}

}  // namespace

void run(const ProfileCommand& command, const CommonOptions& options) {
  BenchPlan plan = command.plan;
  check_governors(command.strict);
  const Loaded loaded =
      load(sized_for_profile(plan, command.options), options, /*needs_tokenizer=*/false,
           /*fuse=*/!command.no_fusion, [&](EngineArgs& args) { fit_to_speech_model(plan, args); });
  const Profile profile = command.trace_file
                              ? profile_with_trace(loaded.args, plan, expand_user(*command.trace_file))
                              : run_profile(loaded.args, plan, /*keep_timeline=*/false);
  if (options.json) {
    Json result = {{"limits", limits_json(profile.limits)},
                   {"depth", plan.depth},
                   {"parallel", plan.sequences},
                   {"fusion", !command.no_fusion},
                   {"load_time", loaded.seconds}};
    add_run(result, loaded.args);
    for (const PhaseProfile& phase : profile.phases)
      result["phases"][phase.name] = phase_json(phase, profile.limits);
    return print_json(result);
  }
  print(fmt::format("{}\n{} at once, at depth {}{}; loaded in {}\n{}", describe_run(loaded.args),
                    plan.sequences, plan.depth, command.no_fusion ? ", without fusion" : "",
                    describe_load(loaded), profile_table(profile, options.verbose)));
}

}  // namespace triga::cli
