#include "cli/loading.h"

#include <utility>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/stopwatch.h"
#include "cli/model_kind.h"
#include "cli/progress_bar.h"
#include "cli/run_summary.h"
#include "engine/graph_model.h"
#include "engine/model_loading.h"
#include "engine/options.h"
#include "engine/step_memory.h"
#include "placement/report.h"

namespace triga::cli {
namespace {

// None for a bundle.
PlacedStages placed_stages(Model& any) {
  if (any.runtime() != Runtime::kTriga) return {};
  const GraphModel& model = as_graph_model(any);
  PlacedStages stages{&model.placed()};
  if (model.encoder() != nullptr) stages.push_back(&model.encoder()->placed());
  return stages;
}

}  // namespace

Loaded load(LLMOptions options, const CommonOptions& common, bool needs_tokenizer, bool fuse,
            const std::function<void(EngineArgs&)>& adjust) {
  if (options.max_num_seqs == 0) options.max_num_seqs = 1;
  // A mistyped option should not wait for a download.
  as_usage([&] { checked(options); });
  const std::optional<DeviceChoice> devices = choose_devices_for(options);
  const std::filesystem::path path = hub::resolve_model(options.model, {make_progress_bar(common)});
  refuse_policy(options.model, path);
  options.model = path.string();

  const Stopwatch watch;
  EngineArgs args{.options = std::move(options), .skip_tokenizer_init = !needs_tokenizer};
  args.model = load_model(args.options, devices, fuse);
  if (adjust) adjust(args);
  return {args.completed(), watch.seconds()};
}

std::string describe_run(const EngineArgs& args) {
  return fmt::format("{}, {} weights, {} KV cache", args.model->describe_devices(),
                     args.model->describe_weights(), args.kv_cache->dtype_name());
}

std::string describe_load(const Loaded& loaded) {
  return describe_holding(loaded.seconds, placed_stages(*loaded.args.model));
}

void add_run(Json& result, const EngineArgs& args) {
  result["runtime"] = name(args.model->runtime());
  if (const PlacedStages stages = placed_stages(*args.model); !stages.empty()) {
    add_devices(result, stages);
    result["placement"] = placement_json(*stages.front());
    if (stages.size() > 1) result["encoder_placement"] = placement_json(*stages.back());
  } else {
    const DeviceInfo npu = args.model->devices().front();
    result["ran_on"] = RanOn{{npu.id, 1}};
    result["device"] = npu.description;
    result["device_memory"] = Json::object();
    result["isa"] = npu.isa;
    result["threads"] = npu.threads;
  }
  result["weights"] = args.model->describe_weights();
  result["kv_dtype"] = args.kv_cache->dtype_name();
}

}  // namespace triga::cli
