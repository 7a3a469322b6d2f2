// PolicyModel: from its files to its devices.
#include <algorithm>
#include <numeric>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "engine/graph_model.h"
#include "engine/model_loading.h"
#include "engine/options.h"
#include "engine/policy/policy_model.h"
#include "engine/sampler.h"
#include "engine/weight_census.h"
#include "models/towers/patches.h"
#include "placement/report.h"

namespace triga {
namespace {

PolicyUnits units_to_run_with(const PolicyFiles& files, const PolicyConfig& config,
                              const std::string& statistics) {
  try {
    return read_policy_units(files.policy, config, statistics);
  } catch (const Error& error) {
    if (files.needs_statistics || !statistics.empty()) throw;
    log_warning("going on without statistics, as no action is given out. To act, mend this: {}",
                error.what());
    return own_units_of(config);
  }
}

PolicyInfo describe_policy(const PolicyConfig& config, const PolicyUnits& units, const CameraSet& cameras) {
  return {.family = config.type,
          .cameras = cameras.describe(),
          .unused_cameras = cameras.describe_unused(),
          .state_size = units.state.size(),
          .action_size = units.action.size(),
          .chunk_size = config.chunk_size,
          .action_steps = config.action_steps,
          .noise_size = config.padded_action_size,
          .max_task_tokens = config.max_task_tokens};
}

void warn_of_coarse_dtypes(const PolicyOptions& options) {
  const auto warn = [](std::optional<DType> dtype, std::string_view what) {
    if (!dtype || !is_quantized(*dtype)) return;
    log_warning("{} in {} moves a policy's actions. \"triga verify\" with the same options says by how much.",
                what, name(*dtype));
  };
  warn(parse_weight_dtype(options.weight_dtype), "keeping the weights");
  warn(parse_kv_dtype(options.kv_dtype), "keeping the KV cache");
}

// The accelerators that run any of it, or else the host.
std::vector<std::string> main_devices(const PlacedGraph& placed) {
  std::vector<std::string> ids;
  for (const DeviceInfo* device : devices_in_use(placed)) {
    if (device->is_accelerator()) ids.push_back(device->id);
  }
  if (ids.empty()) ids.push_back(placed.host().info().id);
  return ids;
}

// Every run of the vision stage has the same.
void set_patch_places(const StageRows& rows, const VisionConfig& vision) {
  const PatchGrid grid({vision.image_size, vision.image_size}, vision);
  grid.write_table_rows(rows.token_ids);
  std::iota(rows.positions.begin(), rows.positions.end(), 0);
}

}  // namespace

PlaceRequest stage_request(PolicyStage stage, const PolicyFiles& files, const PolicyOptions& options,
                           const PolicyConfig& config, const PolicyFamily& family) {
  const size_t views = CameraSet(config.cameras, options.cameras).size();
  const size_t rows = family.most_rows(stage, views);
  const bool is_expert = stage == PolicyStage::kExpert;
  const bool is_vision = stage == PolicyStage::kVision;
  return {
      .choice = choose_devices(options.parallel_config, profile_folder(), stage_name(stage)),
      .config = options.parallel_config,
      .source = {.path = files.policy,
                 .weight_dtype = parse_weight_dtype(options.weight_dtype),
                 .is_encoder = is_vision,
                 .policy_stage = stage,
                 .backbone = files.backbone},
      .profile_folder = profile_folder(),
      .sizes = {.kv_format = {parse_kv_dtype(options.kv_dtype)},
                .step_tokens = rows,
                .step_outputs = is_vision   ? config.vision.tokens()
                                : is_expert ? config.chunk_size
                                            : rows,
                .context_tokens = rows + (is_expert ? family.most_rows(PolicyStage::kPrefix, views) : 0)}};
}

PolicyModel::PolicyModel(const PolicyFiles& files, const PolicyOptions& options, const Adjust& adjust)
    : PolicyModel(files, options, adjust, open_policy(files.policy, files.backbone)) {}

PolicyModel::PolicyModel(const PolicyFiles& files, const PolicyOptions& options, const Adjust& adjust,
                         const PolicyCheckpoint& checkpoint)
    : config_(checkpoint.config),
      units_(units_to_run_with(files, config_, options.statistics)),
      cameras_(config_.cameras, options.cameras),
      tasks_(Tokenizer::from_folder(files.tokenizer), config_.vocab_size, config_.max_task_tokens),
      info_(describe_policy(config_, units_, cameras_)),
      velocity_(config_.chunk_size * config_.padded_action_size),
      next_seed_(random_seed()) {
  if (info_.state_size != config_.state_size) {
    log_info("the state has {} values, as its statistics do, though config.json says {}", info_.state_size,
             config_.state_size);
  }
  for (const PolicyCamera& camera : info_.unused_cameras)
    log_info("leaving out the camera {}, which seems to have been empty in training", quote(camera.name));
  PolicyNetwork network = build_policy(checkpoint, parse_weight_dtype(options.weight_dtype));
  family_ = std::move(network.family);
  for (const std::string& text : family_->special_tokens()) marks_.push_back(tasks_.special_token(text));
  if (!adjust) warn_of_coarse_dtypes(options);

  WeightCensus census;
  for (const Graph& graph : network.graphs) census.add(graph);
  weight_bytes_ = census.bytes();
  weights_ = census.describe();

  place_stages(std::move(network.graphs), files, options, adjust);
  for (const Checkpoint* part : {&checkpoint.vision, &checkpoint.backbone, &checkpoint.expert})
    evict_files(part->tensors);
  find_lanes();
  set_patch_places(stages_[PolicyStage::kVision]->rows(), config_.vision);
  jobs_ = std::make_unique<JobPool>(job_sizes());
  log_debug("loaded {} ({}, {}) with {}", files.policy.string(), config_.type, weights_, describe_devices());
}

void PolicyModel::place_stages(ByStage<Graph> graphs, const PolicyFiles& files, const PolicyOptions& options,
                               const Adjust& adjust) {
  // A device that is not there is refused before the first is checked.
  ByStage<PlaceRequest> requests;
  for (const PolicyStage stage : kPolicyStages)
    requests[stage] = stage_request(stage, files, options, config_, *family_);

  std::vector<const PlacedGraph*> earlier;
  for (const PolicyStage stage : kPolicyStages) {
    requests[stage].earlier_stages = earlier;
    if (adjust) adjust(stage, requests[stage]);
    stages_[stage] = std::make_unique<StageRunner>(std::move(graphs[stage]), requests[stage]);
    earlier.push_back(&stages_[stage]->placed());
    for (const PlacedDevice& seat : stages_[stage]->placed().placement().devices) {
      const std::string& id = seat.device->info().id;
      const auto index = static_cast<size_t>(std::ranges::find(device_ids_, id) - device_ids_.begin());
      if (index == device_ids_.size()) device_ids_.push_back(id);
      device_index_[stage].push_back(index);
    }
  }
}

void PolicyModel::find_lanes() {
  for (const PolicyStage stage : kPolicyStages) turn_of_[stage] = stage;
  for (const PolicyStage a : kPolicyStages) {
    const std::vector<std::string> own = main_devices(stages_[a]->placed());
    for (const PolicyStage b : kPolicyStages) {
      if (std::ranges::find_first_of(own, main_devices(stages_[b]->placed())) == own.end()) continue;
      const auto [first, later] = std::minmax({turn_of_[a], turn_of_[b]});
      std::replace(turn_of_.begin(), turn_of_.end(), later, first);
    }
  }
  for (size_t begin = 0, end = 1; end <= kPolicyStages.size(); ++end) {
    if (end < kPolicyStages.size() && shares_devices(kPolicyStages[begin], kPolicyStages[end])) continue;
    lanes_.emplace_back(kPolicyStages.data() + begin, end - begin);
    begin = end;
  }
}

JobSizes PolicyModel::job_sizes() const {
  const size_t views = cameras_.size();
  const StageRunner& vision = *stages_[PolicyStage::kVision];
  return {.patches = views * family_->most_rows(PolicyStage::kVision, views) * vision.input_width(0),
          .views = views * config_.vision.tokens() * vision.result_width(),
          .memory =
              family_->most_rows(PolicyStage::kPrefix, views) * stages_[PolicyStage::kPrefix]->result_width(),
          .robot_state = info_.state_size,
          .state = config_.padded_state_size,
          .flow = velocity_.size(),
          .actions = info_.chunk_size * info_.action_size,
          .task_tokens = config_.max_task_tokens,
          .devices = device_ids_.size()};
}

std::string PolicyModel::describe_devices() {
  ByStage<std::string> each;
  for (const PolicyStage stage : kPolicyStages) each[stage] = name_devices(take_turn(stage).placed);
  if (std::ranges::count(each, each.front()) == std::ssize(each)) return each.front();
  std::string text;
  for (const PolicyStage stage : kPolicyStages)
    text += fmt::format("{}{} for {}", text.empty() ? "" : ", ", each[stage], stage_name(stage));
  return text;
}

}  // namespace triga
