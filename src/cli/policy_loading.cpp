#include "cli/policy_loading.h"

#include <utility>

#include <nlohmann/json.hpp>

#include "base/stopwatch.h"
#include "cli/observation_file.h"
#include "cli/progress_bar.h"
#include "cli/run_summary.h"
#include "diagnose/policy_bench.h"
#include "placement/report.h"

namespace triga::cli {
namespace {

// Nothing runs while a command reports, so the turns need not be kept.
PlacedStages stages_of(const LoadedPolicy& loaded) {
  PlacedStages stages;
  for (const PolicyStage stage : kPolicyStages) stages.push_back(&loaded.model->take_turn(stage).placed);
  return stages;
}

LoadedPolicy pull_and_load(const PolicyOptions& options, const CommonOptions& common, bool gives_actions,
                           bool fuse) {
  PolicyOptions settled = as_usage([&] { return checked(options); });
  PolicyFiles files = resolve_policy(settled, {make_progress_bar(common)});
  files.needs_statistics = gives_actions;
  PolicyModel::Adjust adjust;
  if (!fuse) adjust = [](PolicyStage, PlaceRequest& request) { request.sizes.fuse = false; };

  const Stopwatch watch;
  auto model = std::make_shared<PolicyModel>(files, settled, adjust);
  return {std::move(model), std::move(settled), watch.seconds()};
}

}  // namespace

LoadedPolicy load_policy(const PolicyOptions& options, const CommonOptions& common) {
  return pull_and_load(options, common, /*gives_actions=*/true, /*fuse=*/true);
}

PolicyWorkload load_workload(const PolicyOptions& options, const std::optional<std::string>& file,
                             const CommonOptions& common, bool fuse) {
  std::optional<OwnedObservation> observation;
  if (file) observation = read_observation(*file);
  LoadedPolicy loaded = pull_and_load(options, common, /*gives_actions=*/false, fuse);
  if (!observation) observation = made_up_observation(loaded.model->info(), loaded.model->units());
  return {std::move(loaded), std::move(*observation)};
}

std::string describe_run(const LoadedPolicy& loaded) {
  return fmt::format("{}, {} weights, {} KV cache", loaded.model->describe_devices(),
                     loaded.model->describe_weights(), loaded.options.kv_dtype);
}

std::string describe_load(const LoadedPolicy& loaded) {
  return describe_holding(loaded.seconds, stages_of(loaded));
}

void add_run(Json& result, const LoadedPolicy& loaded) {
  add_devices(result, stages_of(loaded));
  for (const PolicyStage stage : kPolicyStages) {
    Json& entry = result["stages"][std::string(stage_name(stage))];
    entry["device"] = main_device(*loaded.model, stage);
    const StageTurn turn = loaded.model->take_turn(stage);
    entry["ran_on"] = shares_of(turn.placed, turn.placed.nodes_run());
    entry["placement"] = placement_json(turn.placed);
  }
  result["weights"] = loaded.model->describe_weights();
  result["kv_dtype"] = loaded.options.kv_dtype;
}

}  // namespace triga::cli
