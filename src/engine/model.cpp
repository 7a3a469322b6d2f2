#include "engine/model.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/log.h"
#include "base/stopwatch.h"
#include "engine/options.h"
#include "engine/weight_census.h"
#include "hub/store.h"
#include "models/families.h"
#include "placement/place.h"
#include "placement/report.h"
#include "triga/engine_args.h"

namespace triga {
namespace {

WeightCensus census_of(const Model& model) {
  WeightCensus census;
  census.add(model.placed().graph());
  if (model.encoder() != nullptr) census.add(model.encoder()->placed().graph());
  return census;
}

unsigned bit_of(PowerMode mode) { return 1U << static_cast<unsigned>(mode); }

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

void check_stages(const ParallelConfig& config, const std::optional<MediaKind>& encoder,
                  std::string_view why_none) {
  for (const auto& [stage, device] : config.stage_devices) {
    if (stage == kTextStage || (encoder && stage == stage_name(*encoder))) continue;
    fail(ErrorKind::kInvalidArgument, "a device was given for the stage {}, and this model has only {}{}",
         quote(stage),
         encoder ? fmt::format("{} and {}", stage_name(*encoder), kTextStage) : std::string(kTextStage),
         why_none.empty() ? "" : fmt::format(": {}", why_none));
  }
}

}  // namespace

std::optional<Encoder> build_tower(Checkpoint& checkpoint, const LLMOptions& options) {
  std::optional<Encoder> tower = try_to_build_tower(checkpoint, options);
  check_stages(options.parallel_config, tower ? std::optional(checkpoint.config.media->kind) : std::nullopt,
               checkpoint.why_no_tower);
  return tower;
}

Model::Model(std::filesystem::path path, Checkpoint checkpoint, const DeviceChoice& devices,
             const LLMOptions& options, bool fuse)
    : path_(std::move(path)), options_(options), config_(checkpoint.config) {
  std::optional<Encoder> tower = build_tower(checkpoint, options);
  why_no_encoder_ = checkpoint.why_no_tower;

  Graph text = build_graph(checkpoint, weight_dtype(options));
  PlaceRequest request{
      .choice = devices,
      .config = options.parallel_config,
      .source = {path_, options.weight_file, weight_dtype(options), options.max_model_len, options.mmproj},
      .profile_folder = profile_folder(),
      .sizes = sizes_to_plan_for(config_, devices, options, fuse)};
  // The encoder comes first: it gains most from a device's memory, and the text model can do with a part.
  if (tower) {
    PlaceRequest own = request;
    own.choice = choose_devices(options.parallel_config, request.profile_folder,
                                stage_name(config_.media->kind), devices);
    encoder_ = std::make_unique<EncoderStage>(std::move(*tower), *checkpoint.tower, std::move(own));
    request.earlier_stages = {&encoder_->placed()};
  }
  placed_ = place(std::move(text), request);

  if (const auto mode = parse_power_mode(options.parallel_config.power_mode))
    modes_requested_ = bit_of(*mode);
  weight_bytes_ = census_of(*this).bytes();
  evict_files(checkpoint.tensors);
  if (checkpoint.tower) evict_files(checkpoint.tower->tensors);
}

void Model::report_in(LLMOptions& options) const {
  options.model = options_.model;
  options.parallel_config = options_.parallel_config;
  options.weight_file = options_.weight_file;
  options.weight_dtype = options_.weight_dtype;
  options.mmproj = options_.mmproj;
  if (memory_slots() == 0) return;
  if (options.max_model_len != 0 && options.max_model_len != config_.context_length) {
    log_info("max_model_len does nothing for a speech model, whose context is {} tokens",
             config_.context_length);
  }
  options.max_model_len = config_.context_length;  // its positions are a table
}

std::string Model::describe_weights() const { return census_of(*this).describe(); }

void Model::check_token_ids(std::span<const TokenId> ids) const {
  for (const TokenId id : ids) {
    if (id < 0 || static_cast<size_t>(id) >= config_.vocab_size) {
      fail(ErrorKind::kInvalidArgument, "the token id {} is outside the model's vocabulary of {} tokens", id,
           config_.vocab_size);
    }
  }
}

void Model::check_token_ids(const SamplingParams& params) const {
  check_token_ids(params.stop_token_ids);
  for (const auto& [id, bias] : params.logit_bias) check_token_ids({&id, 1});
}

Pooling Model::pooling() const {
  if (!config_.pooling)
    fail(ErrorKind::kUnsupported, "this model gives no embeddings: its files declare no pooling");
  return *config_.pooling;
}

void Model::check_predicts_tokens() const {
  if (config_.pooling)
    fail(ErrorKind::kUnsupported, "this model only gives embeddings, and cannot predict tokens");
}

const Processor& Model::processor_for(const MediaFile& file) const {
  check_takes_media(config_, why_no_encoder_, file);
  return encoder_->processor();
}

void Model::check_takes_text() const {
  if (memory_slots() != 0)
    fail(ErrorKind::kUnsupported,
         "this is a speech model: it transcribes audio, and takes no chat, text or token ids");
}

void check_takes_media(const ModelConfig& config, std::string_view why_no_tower, const MediaFile& file) {
  const std::string_view what = file.kind == MediaKind::kImage ? "an image" : "audio";
  if (!why_no_tower.empty())
    fail(ErrorKind::kUnsupported, "{} is {}, and the model has no encoder: {}", file.name, what,
         why_no_tower);
  if (config.media && config.media->kind == file.kind) return;
  fail(ErrorKind::kUnsupported, "{} is {}, and this {} model takes only {}", file.name, what,
       config.architecture,
       !config.media                             ? "text"
       : config.media->kind == MediaKind::kImage ? "text and images"
                                                 : "text and audio");
}

void Model::set_observer(RunObserver* observer) {
  take_turn().placed.set_observer(observer);
  if (encoder_) encoder_->take_turn().placed.set_observer(observer);
}

std::string Model::describe_devices() {
  std::string text = name_devices(take_turn().placed);
  if (const std::string other = encoder_ ? name_devices(encoder_->take_turn().placed) : text; other != text)
    text += fmt::format(", with {} on {}", stage_name(config_.media->kind), other);
  return text;
}

void Model::request_power_mode(std::optional<PowerMode> mode) {
  if (mode && (modes_requested_.fetch_or(bit_of(*mode)) & bit_of(*mode)) == 0)
    report_power_mode(placed_->placement(), *mode);
}

std::string name_devices(const PlacedGraph& placed) {
  std::string text;
  for (const DeviceInfo* device : devices_in_use(placed))
    text += fmt::format("{}{} ({})", text.empty() ? "" : " and ", device->id, device->description);
  return text;
}

std::filesystem::path profile_folder() { return hub::Store::default_root() / "devices"; }

std::shared_ptr<Model> load_model(const LLMOptions& options) {
  // Every refusal that needs no files comes before a download.
  return load_model(options, choose_devices(checked(options).parallel_config, profile_folder()));
}

std::shared_ptr<Model> load_model(const LLMOptions& options, const DeviceChoice& devices, bool fuse) {
  const LLMOptions settled = checked(options);
  const std::filesystem::path path = hub::resolve_model(options.model);
  const Stopwatch watch;
  const Checkpoint checkpoint = open_checkpoint(
      path, {supported_architectures(), options.weight_file, settled.max_model_len, options.mmproj});
  if (const ModelConfig& config = checkpoint.config;
      config.long_context_length != 0 && settled.max_model_len == 0) {
    log_info(
        "the context is {} tokens, with the model's short RoPE factors. A longer max_model_len, up to {}, "
        "takes its long ones.",
        config.context_length, config.long_context_length);
  }
  auto model = std::make_shared<Model>(absolute(path), checkpoint, devices, settled, fuse);
  log_debug("loaded {} ({}, {}) on {} in {:.3f} s", path.string(), checkpoint.config.architecture,
            model->describe_weights(), model->describe_devices(), watch.seconds());
  return model;
}

}  // namespace triga
