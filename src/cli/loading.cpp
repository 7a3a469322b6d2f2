#include "cli/loading.h"

#include <cmath>
#include <map>
#include <numeric>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/spelling.h"
#include "base/stopwatch.h"
#include "cli/progress_bar.h"
#include "engine/model.h"
#include "engine/options.h"
#include "placement/report.h"

namespace triga::cli {
namespace {

// Counted by node, over both stages.
RanOn all_ran_on(const Model& model) {
  RanOn shares;
  double all_nodes = 0;
  const auto count = [&](const PlacedGraph& placed) {
    const auto& counts = placed.nodes_run();
    const auto nodes = static_cast<double>(std::reduce(counts.begin(), counts.end()));
    for (const auto& [id, share] : shares_of(placed, counts)) shares[id] += std::round(share * nodes);
    all_nodes += nodes;
  };
  count(model.placed());
  if (model.encoder() != nullptr) count(model.encoder()->placed());
  for (auto& [id, share] : shares) share /= all_nodes;
  return shares;
}

std::map<std::string, size_t> device_memory(const Model& model) {
  std::map<std::string, size_t> bytes = memory_in_use(model.placed());
  if (model.encoder() == nullptr) return bytes;
  for (const auto& [id, held] : memory_in_use(model.encoder()->placed())) bytes[id] += held;
  return bytes;
}

}  // namespace

Loaded load(LLMOptions options, const CommonOptions& common, bool needs_tokenizer, bool fuse,
            const std::function<void(EngineArgs&)>& adjust) {
  if (options.max_num_seqs == 0) options.max_num_seqs = 1;
  // A mistyped option should not wait for a download.
  try {
    checked(options);
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
  const DeviceChoice devices = choose_devices(options.parallel_config, profile_folder());
  options.model = hub::resolve_model(options.model, {make_progress_bar(common)}).string();

  const Stopwatch watch;
  EngineArgs args{.options = std::move(options), .skip_tokenizer_init = !needs_tokenizer};
  args.model = load_model(args.options, devices, fuse);
  if (adjust) adjust(args);
  return {args.completed(), watch.seconds()};
}

std::string describe_run(const EngineArgs& args) {
  return fmt::format("{}, {} weights, {} KV cache", args.model->describe_devices(),
                     args.model->describe_weights(), args.options.kv_dtype);
}

std::string describe_load(const Loaded& loaded) {
  std::string text = fmt::format("{:.2f} s", loaded.seconds);
  for (const auto& [id, bytes] : device_memory(*loaded.args.model))
    text += fmt::format("; {} holds {}", id, format_bytes(bytes));
  return text;
}

void add_run(Json& result, const EngineArgs& args) {
  const PlacedGraph& placed = args.model->placed();
  const DeviceInfo& device = placed.host().info();
  result["ran_on"] = all_ran_on(*args.model);
  result["device"] = devices_in_use(placed).front()->description;
  result["placement"] = placement_json(placed);
  if (const EncoderStage* encoder = args.model->encoder())
    result["encoder_placement"] = placement_json(encoder->placed());
  result["device_memory"] = device_memory(*args.model);
  result["isa"] = device.isa;
  result["threads"] = device.threads;
  result["weights"] = args.model->describe_weights();
  result["kv_dtype"] = args.options.kv_dtype;
}

}  // namespace triga::cli
