#include "cli/policy_times.h"

#include <nlohmann/json.hpp>

#include "base/spelling.h"
#include "cli/output.h"
#include "platform/resources.h"

namespace triga::cli {
namespace {

Json latencies_json(const Latencies& latencies) {
  return {{"median_latency", latencies.median()},
          {"worst_latency", latencies.worst()},
          {"latencies", latencies.each}};
}

std::string time_row(std::string_view name, double seconds, std::string_view remark) {
  return fmt::format("{:<8}{:>10.1f} ms  {}\n", name, 1e3 * seconds, remark);
}

std::string latency_row(const Latencies& latencies) {
  return time_row("latency", latencies.median(),
                  fmt::format("the median of {}; the worst is {:.1f} ms", latencies.each.size(),
                              1e3 * latencies.worst()));
}

Json stream_json(const StreamPlan& plan, const StreamTimes& stream, const SlowestDevice& slowest) {
  Json result = {{"chunks", plan.chunks},
                 {"rate", plan.rate ? Json(*plan.rate) : Json()},
                 {"chunks_per_second", stream.chunks_per_second},
                 {"dropped", stream.dropped},
                 {"slowest_device", slowest.id},
                 {"limit", slowest.chunks_per_second()},
                 {"share_of_limit", stream.chunks_per_second / slowest.chunks_per_second()}};
  result.update(latencies_json(stream.latencies));
  return result;
}

std::string stream_table(const StreamPlan& plan, const StreamTimes& stream, const SlowestDevice& slowest) {
  return fmt::format(
      "\na stream {}\n{:<8}{:>10.2f} a second, {:.0f}% of the {:.2f} that {} allows\n{:<8}{:>10}\n{}",
      plan.rate ? fmt::format("of {} observations a second", *plan.rate) : "that is kept full", "chunks",
      stream.chunks_per_second, 100 * stream.chunks_per_second / slowest.chunks_per_second(),
      slowest.chunks_per_second(), slowest.id, "dropped", stream.dropped, latency_row(stream.latencies));
}

}  // namespace

Json times_json(const PolicyTimes& times, const LoadedPolicy& loaded) {
  Json result = {{"prepare_time", times.prepare}};
  for (const PolicyStage stage : kPolicyStages)
    result[fmt::format("{}_time", stage_name(stage))] = times.stages[stage];
  result.update(latencies_json(times.latencies));
  result.update({{"views", loaded.model->info().cameras.size()},
                 {"prefix_tokens", times.prefix_tokens},
                 {"load_time", loaded.seconds},
                 {"peak_memory", peak_memory()},
                 {"weight_bytes", loaded.model->weight_bytes()}});
  add_run(result, loaded);
  return result;
}

std::string times_table(const PolicyTimes& times, const LoadedPolicy& loaded) {
  const size_t views = loaded.model->info().cameras.size();
  std::string text = fmt::format(
      "{}\n{} view{}, {} prefix tokens; loaded in {}\npeak memory {}; the weights are {}\n",
      describe_run(loaded), views, views == 1 ? "" : "s", times.prefix_tokens, describe_load(loaded),
      format_bytes(peak_memory()), format_bytes(loaded.model->weight_bytes()));
  text += time_row("prepare", times.prepare, "on the host");
  for (const PolicyStage stage : kPolicyStages)
    text += time_row(stage_name(stage), times.stages[stage], "on " + main_device(*loaded.model, stage));
  return text + latency_row(times.latencies);
}

void bench_policy(const PolicyOptions& policy, const BenchCommand& command, const CommonOptions& options) {
  const auto [loaded, seen] = load_workload(policy, command.observation_file, options);
  const PolicyTimes times = time_predictions(*loaded.model, seen.view(), command.plan.repetitions);
  const SlowestDevice slowest = find_slowest_device(*loaded.model, times);
  std::optional<StreamTimes> stream;
  if (command.stream.chunks != 0) stream = time_stream(loaded.model, seen.view(), command.stream);

  if (!options.json)
    return print(times_table(times, loaded) + (stream ? stream_table(command.stream, *stream, slowest) : ""));
  Json result = times_json(times, loaded);
  result["stream"] = stream ? stream_json(command.stream, *stream, slowest) : Json();
  print_json(result);
}

}  // namespace triga::cli
