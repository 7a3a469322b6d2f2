#pragma once

#include <atomic>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/runtime.h"
#include "devices/device.h"
#include "engine/cache_plan.h"
#include "engine/media_encoder.h"
#include "formats/model_config.h"
#include "triga/engine_args.h"
#include "triga/sampling_params.h"

namespace triga {

class StepRunner;

// A model on its devices. It holds nothing of any request, so engines can share it. Each runtime has a kind
// of its own, which makes the parts of an engine that differ. All options here are checked ones.
class Model : public std::enable_shared_from_this<Model> {
 public:
  virtual ~Model() = default;

  virtual Runtime runtime() const = 0;
  const std::filesystem::path& path() const { return path_; }
  const ModelConfig& config() const { return config_; }

  // Sets the options that load_model reads to those that it was given.
  void report_in(LLMOptions& options) const;

  // With a `share`, which has allowed for the other users of the host's memory, it has no more blocks and
  // sequences than that.
  virtual std::shared_ptr<KVCache> make_kv_cache(const LLMOptions& options,
                                                 const std::optional<CachePlan>& share) = 0;
  virtual std::shared_ptr<Workspace> make_workspace(const LLMOptions& options) = 0;
  // `args` is completed, with this model.
  virtual std::unique_ptr<StepRunner> make_runner(const EngineArgs& args) = 0;

  // Null for a model that takes only text.
  virtual MediaEncoder* encoder() const = 0;
  // Throws, naming the file, if the model takes none of its kind in a chat.
  const Processor& processor_for(const MediaFile& file) const;
  // Set in a speech model.
  size_t memory_slots() const { return config_.media ? config_.media->memory_slots : 0; }
  size_t two_way_tokens() const { return config_.media ? config_.media->two_way_tokens : 0; }
  // Throws for a speech model.
  void check_takes_text() const;

  // Those in use, the text stage's accelerators first.
  virtual std::vector<DeviceInfo> devices() = 0;
  // Such as "HTP0 (Hexagon) and CPU (Oryon, i8mm kernels, 8 threads)".
  virtual std::string describe_devices() = 0;
  // Open devices keep their mode. This says so, or that it does nothing, once for each mode.
  void request_power_mode(std::optional<PowerMode> mode);

  // The formats of its matrices, by their share of the bytes, such as "q4_0 65%, q6_k 35%".
  virtual std::string describe_weights() const = 0;
  virtual size_t weight_bytes() const = 0;  // of both stages

  // The width of its result: the vocabulary, or for an embedding model the hidden size.
  size_t row_size() const { return config_.pooling ? config_.hidden_size : config_.vocab_size; }
  // Each throws for the other kind of model.
  Pooling pooling() const;
  void check_predicts_tokens() const;

  // Throws for an id outside the vocabulary.
  void check_token_ids(std::span<const TokenId> ids) const;
  void check_token_ids(const SamplingParams& params) const;

 protected:
  Model(std::filesystem::path path, ModelConfig config, LLMOptions options);

  virtual std::string_view why_no_encoder() const = 0;  // as Checkpoint::why_no_tower
  virtual void report_power_mode(PowerMode wanted) const = 0;

 private:
  std::filesystem::path path_;
  ModelConfig config_;
  LLMOptions options_;
  std::atomic<unsigned> modes_requested_ = 0;  // a bit for each
};

// Throws, naming the file, unless a model of this config takes its kind in a chat. `why_no_tower` is a
// Checkpoint's.
void check_takes_media(const ModelConfig& config, std::string_view why_no_tower, const MediaFile& file);

// Throws if a device is given to a stage that a model with this encoder, or with none, lacks.
void check_stages(const ParallelConfig& config, const std::optional<MediaKind>& encoder,
                  std::string_view why_none);

}  // namespace triga
