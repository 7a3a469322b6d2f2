#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <variant>

#include "engine/media_encoder.h"
#include "placement/place.h"

namespace triga {

// Sole use of a placed graph, for as long as it lives.
struct StageTurn {
  std::unique_lock<std::mutex> lock;
  PlacedGraph& placed;
};

// An encoder that is a graph of our own ops.
class EncoderStage final : public MediaEncoder {
 public:
  // `request` is the text stage's, with this stage's devices.
  EncoderStage(Encoder encoder, const Tower& tower, PlaceRequest request);

  const Processor& processor() const override { return processor_; }
  const std::variant<VisionConfig, AudioConfig>& tower_config() const { return tower_config_; }

  // As GraphModel's.
  const PlacedGraph& placed() const { return *placed_; }
  StageTurn take_turn() { return {std::unique_lock(running_), *placed_}; }

  size_t row_size() const override { return placed_->graph().nodes.back().width; }
  RanOn encode(const MediaPiece& piece, std::span<float> result) override;

 private:
  Processor processor_;
  std::variant<VisionConfig, AudioConfig> tower_config_;
  std::unique_ptr<PlacedGraph> placed_;
  std::unique_ptr<PlacedKv> no_cache_;
  StepWorkspace workspace_;  // for a piece up to the sample's size; a larger one has its own while it runs
  std::mutex running_;
};

}  // namespace triga
