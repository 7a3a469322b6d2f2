#include "engine/model.h"

#include <utility>

#include "base/error.h"
#include "base/log.h"

namespace triga {
namespace {

unsigned bit_of(PowerMode mode) { return 1U << static_cast<unsigned>(mode); }

}  // namespace

Model::Model(std::filesystem::path path, ModelConfig config, LLMOptions options)
    : path_(std::move(path)), config_(std::move(config)), options_(std::move(options)) {
  if (const auto mode = parse_power_mode(options_.parallel_config.power_mode))
    modes_requested_ = bit_of(*mode);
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

void Model::request_power_mode(std::optional<PowerMode> mode) {
  if (mode && (modes_requested_.fetch_or(bit_of(*mode)) & bit_of(*mode)) == 0) report_power_mode(*mode);
}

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
  check_takes_media(config_, why_no_encoder(), file);
  return encoder()->processor();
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

}  // namespace triga
