#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <variant>

#include "models/encoder.h"
#include "placement/place.h"
#include "triga/outputs.h"

namespace triga {

// Sole use of a placed graph, for as long as it lives.
struct StageTurn {
  std::unique_lock<std::mutex> lock;
  PlacedGraph& placed;
};

// A model's encoder of images or audio, on its devices. Any thread may call it.
class EncoderStage {
 public:
  // `request` is the text stage's, with this stage's devices.
  EncoderStage(Encoder encoder, const Tower& tower, PlaceRequest request);

  const Processor& processor() const { return processor_; }
  const std::variant<VisionConfig, AudioConfig>& tower_config() const { return tower_config_; }
  const MediaPiece& sample_piece() const { return processor_.sample; }

  // As Model's.
  const PlacedGraph& placed() const { return *placed_; }
  StageTurn take_turn() { return {std::unique_lock(running_), *placed_}; }

  size_t row_size() const { return placed_->graph().nodes.back().width; }
  // result: [piece.tokens, row_size()]. Throws kNumeric if it is not finite.
  RanOn encode(const MediaPiece& piece, std::span<float> result);

 private:
  Processor processor_;
  std::variant<VisionConfig, AudioConfig> tower_config_;
  std::unique_ptr<PlacedGraph> placed_;
  std::unique_ptr<PlacedKv> no_cache_;
  StepWorkspace workspace_;  // for a piece up to the sample's size; a larger one has its own while it runs
  std::mutex running_;
};

}  // namespace triga
