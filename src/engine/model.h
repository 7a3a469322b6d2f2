#pragma once

#include <atomic>
#include <filesystem>
#include <mutex>
#include <span>
#include <string>

#include "engine/encoder_stage.h"
#include "formats/checkpoint.h"
#include "placement/device_choice.h"
#include "placement/placed_graph.h"
#include "triga/options.h"
#include "triga/sampling_params.h"

namespace triga {

// A model on its devices. It holds nothing of any request, so engines can share it.
class Model {
 public:
  // The options are checked ones.
  Model(std::filesystem::path path, Checkpoint checkpoint, const DeviceChoice& devices,
        const LLMOptions& options, bool fuse);

  // Sets the options that load_model reads to those that it was given.
  void report_in(LLMOptions& options) const;

  const std::filesystem::path& path() const { return path_; }
  const ModelConfig& config() const { return config_; }
  // Its routes can change in a run. While an engine may be running, read them through take_turn().
  const PlacedGraph& placed() const { return *placed_; }

  using Turn = StageTurn;
  Turn take_turn() { return {std::unique_lock(running_), *placed_}; }

  // Null for a model that takes only text.
  EncoderStage* encoder() const { return encoder_.get(); }
  // Throws, naming the file, if the model takes none of its kind in a chat.
  const Processor& processor_for(const MediaFile& file) const;
  size_t memory_slots() const {
    return config_.media ? config_.media->memory_slots : 0;
  }  // set in a speech model
  size_t two_way_tokens() const { return config_.media ? config_.media->two_way_tokens : 0; }
  // Throws for a speech model.
  void check_takes_text() const;

  // Such as "HTP0 (Hexagon) and CPU (Oryon, i8mm kernels, 8 threads)".
  std::string describe_devices();
  // Open devices keep their mode. This says so, or that it does nothing, once for each mode.
  void request_power_mode(std::optional<PowerMode> mode);

  // The formats of its matrices, by their share of the bytes, such as "q4_0 65%, q6_k 35%".
  std::string describe_weights() const;

  size_t weight_bytes() const { return weight_bytes_; }  // of both stages

  // The width of its result: the vocabulary, or for an embedding model the hidden size.
  size_t row_size() const { return config_.pooling ? config_.hidden_size : config_.vocab_size; }
  // Each throws for the other kind of model.
  Pooling pooling() const;
  void check_predicts_tokens() const;

  // Throws for an id outside the vocabulary.
  void check_token_ids(std::span<const TokenId> ids) const;
  void check_token_ids(const SamplingParams& params) const;

  // It is told of every engine's runs from now on; nullptr ends that.
  void set_observer(RunObserver* observer);

 private:
  std::filesystem::path path_;
  LLMOptions options_;
  ModelConfig config_;
  std::unique_ptr<PlacedGraph> placed_;
  std::unique_ptr<EncoderStage> encoder_;
  std::string why_no_encoder_;
  size_t weight_bytes_ = 0;
  std::mutex running_;
  std::atomic<unsigned> modes_requested_ = 0;  // a bit for each
};

// Throws, naming the file, unless a model of this config takes its kind in a chat. `why_no_tower` is a
// Checkpoint's.
void check_takes_media(const ModelConfig& config, std::string_view why_no_tower, const MediaFile& file);

// Empty if it has none, or one that cannot be built, which `why_no_tower` then explains. Throws if the
// options give a device to a stage that it lacks.
std::optional<Encoder> build_tower(Checkpoint& checkpoint, const LLMOptions& options);

// Those in use, each with its description.
std::string name_devices(const PlacedGraph& placed);

// Where device profiles are kept.
std::filesystem::path profile_folder();

// For a caller that has chosen the text stage's devices already, with choose_devices().
std::shared_ptr<Model> load_model(const LLMOptions& options, const DeviceChoice& devices, bool fuse = true);

}  // namespace triga
