#include "engine/graph_model.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/error.h"
#include "engine/graph_memory.h"
#include "engine/graph_runner.h"
#include "engine/model_loading.h"
#include "engine/options.h"
#include "engine/weight_census.h"
#include "models/families.h"
#include "placement/place.h"
#include "placement/report.h"

namespace triga {
namespace {

WeightCensus census_of(const GraphModel& model) {
  WeightCensus census;
  census.add(model.placed().graph());
  if (model.encoder() != nullptr) census.add(model.encoder()->placed().graph());
  return census;
}

// The tokens of KV cache that accelerators must leave room for. Any more that fits is used later.
size_t context_to_plan_for(const ModelConfig& config, const LLMOptions& options) {
  constexpr size_t kUsefulContext = 4096;
  if (options.kv_num_blocks != 0) return options.kv_num_blocks * options.block_size_tokens;
  if (config.media && config.media->memory_slots != 0) return config.context_length;
  return options.max_model_len != 0 ? options.max_model_len : std::min(config.context_length, kUsefulContext);
}

Placement sizes_to_plan_for(const ModelConfig& config, const DeviceChoice& devices, const LLMOptions& options,
                            bool fuse) {
  return {.kv_format = {kv_dtype(options), options.block_size_tokens},
          .step_tokens = most_step_tokens(options, devices.best_step_tokens()) +
                         (config.media ? config.media->two_way_tokens : 0),
          .step_outputs = max_output_rows(options),
          .context_tokens = context_to_plan_for(config, options),
          .fuse = fuse};
}

// As with one that cannot be read, a tower that cannot be built stops only the requests that need it.
std::optional<Encoder> try_to_build_tower(Checkpoint& checkpoint, const LLMOptions& options) {
  if (!checkpoint.tower) return std::nullopt;
  try {
    return build_encoder(checkpoint, weight_dtype(options));
  } catch (const Error& error) {
    if (checkpoint.config.media->memory_slots != 0 || !options.mmproj.empty()) throw;
    checkpoint.why_no_tower = error.what();
    return std::nullopt;
  }
}

}  // namespace

std::optional<Encoder> build_tower(Checkpoint& checkpoint, const LLMOptions& options) {
  std::optional<Encoder> tower = try_to_build_tower(checkpoint, options);
  check_stages(options.parallel_config, tower ? std::optional(checkpoint.config.media->kind) : std::nullopt,
               checkpoint.why_no_tower);
  return tower;
}

GraphModel::GraphModel(const std::filesystem::path& path, Checkpoint checkpoint, const DeviceChoice& devices,
                       const LLMOptions& options, bool fuse)
    : Model(path, checkpoint.config, options) {
  std::optional<Encoder> tower = build_tower(checkpoint, options);
  why_no_encoder_ = checkpoint.why_no_tower;

  Graph text = build_graph(checkpoint, weight_dtype(options));
  PlaceRequest request{
      .choice = devices,
      .config = options.parallel_config,
      .source = {path, options.weight_file, weight_dtype(options), options.max_model_len, options.mmproj},
      .profile_folder = profile_folder(),
      .sizes = sizes_to_plan_for(config(), devices, options, fuse)};
  // The encoder comes first: it gains most from a device's memory, and the text model can do with a part.
  if (tower) {
    PlaceRequest own = request;
    own.choice = choose_devices(options.parallel_config, request.profile_folder,
                                stage_name(config().media->kind), devices);
    encoder_ = std::make_unique<EncoderStage>(std::move(*tower), *checkpoint.tower, std::move(own));
    request.earlier_stages = {&encoder_->placed()};
  }
  placed_ = place(std::move(text), request);

  weight_bytes_ = census_of(*this).bytes();
  evict_files(checkpoint.tensors);
  if (checkpoint.tower) evict_files(checkpoint.tower->tensors);
}

std::shared_ptr<KVCache> GraphModel::make_kv_cache(const LLMOptions& options,
                                                   const std::optional<CachePlan>& share) {
  return std::make_shared<PagedCache>(*this, options, share);
}

std::shared_ptr<Workspace> GraphModel::make_workspace(const LLMOptions& options) {
  return std::make_shared<GraphWorkspace>(*this, options);
}

std::unique_ptr<StepRunner> GraphModel::make_runner(const EngineArgs& args) {
  return std::make_unique<GraphRunner>(args);
}

std::string GraphModel::describe_weights() const { return census_of(*this).describe(); }

void GraphModel::set_observer(RunObserver* observer) {
  take_turn().placed.set_observer(observer);
  if (encoder_) encoder_->take_turn().placed.set_observer(observer);
}

std::vector<DeviceInfo> GraphModel::devices() {
  std::vector<DeviceInfo> all;
  add_devices_of(take_turn().placed, all);
  if (encoder_) add_devices_of(encoder_->take_turn().placed, all);
  return all;
}

std::string GraphModel::describe_devices() {
  std::string text = name_devices(take_turn().placed);
  if (const std::string other = encoder_ ? name_devices(encoder_->take_turn().placed) : text; other != text)
    text += fmt::format(", with {} on {}", stage_name(config().media->kind), other);
  return text;
}

void GraphModel::report_power_mode(PowerMode wanted) const {
  triga::report_power_mode(placed_->placement(), wanted);
}

std::string name_devices(const PlacedGraph& placed) {
  std::string text;
  for (const DeviceInfo* device : devices_in_use(placed))
    text += fmt::format("{}{} ({})", text.empty() ? "" : " and ", device->id, device->description);
  return text;
}

void add_devices_of(const PlacedGraph& stage, std::vector<DeviceInfo>& devices) {
  for (const DeviceInfo* device : devices_in_use(stage)) {
    if (std::ranges::count(devices, device->id, &DeviceInfo::id) == 0) devices.push_back(*device);
  }
}

}  // namespace triga
