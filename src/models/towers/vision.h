// The vision towers, and what they share.
#pragma once

#include <string>
#include <string_view>

#include "graph/builder.h"
#include "models/encoder.h"
#include "models/encoder_layers.h"

namespace triga {

// `own` is config.family.
Encoder build_vision(WeightSource& source, const VisionConfig& config, const SmolVlmConfig& own);
Encoder build_vision(WeightSource& source, const VisionConfig& config, const Gemma3VisionConfig& own);
Encoder build_vision(WeightSource& source, const VisionConfig& config, const Qwen3VisionConfig& own);

// It refers to the config.
inline EncoderShape encoder_shape(const VisionConfig& config) {
  return {config.hidden, config.heads, config.inner, config.epsilon, config.activation};
}

// SigLIP without its head: from the patches of a square image to [patches, hidden].
Value siglip(Builder& g, WeightSource& source, const VisionConfig& config);

// A piece's placeholders.
std::string repeated(std::string_view token, size_t count);

}  // namespace triga
