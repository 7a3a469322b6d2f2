#pragma once

#include <filesystem>
#include <mutex>
#include <span>
#include <string>

#include "formats/checkpoint.h"
#include "placement/placed_graph.h"
#include "triga/options.h"
#include "triga/sampling_params.h"

namespace triga {

// A model on its device. It holds nothing of any request, so engines can share it.
class Model {
 public:
  // The options are checked ones.
  Model(std::filesystem::path path, const Checkpoint& checkpoint, std::unique_ptr<Device> device,
        const LLMOptions& options, const CompileOptions& compile);

  // Sets the options that load_model reads to those that it was given.
  void report_in(LLMOptions& options) const;

  const std::filesystem::path& path() const { return path_; }
  const ModelConfig& config() const { return config_; }
  const PlacedGraph& placed() const { return placed_; }

  // The formats of its matrices, by their share of the bytes, such as "q4_0 65%, q6_k 35%".
  std::string describe_weights() const;

  size_t weight_bytes() const { return weight_bytes_; }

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

  // Callers on several threads take turns.
  void run(const Batch& batch, const Buffer& workspace, const Buffer& kv_blocks, KvFormat kv_format,
           float* logits);

 private:
  std::filesystem::path path_;
  LLMOptions options_;
  ModelConfig config_;
  PlacedGraph placed_;
  size_t weight_bytes_ = 0;
  std::mutex running_;
};

std::shared_ptr<Model> load_model(const LLMOptions& options, const CompileOptions& compile);

}  // namespace triga
