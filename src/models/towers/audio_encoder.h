// Whisper's encoder, and what it takes: a row for each two frames of log-mel features.
#pragma once

#include <span>

#include "formats/audio_config.h"
#include "graph/builder.h"
#include "media/log_mel.h"
#include "models/encoder.h"
#include "models/encoder_layers.h"

namespace triga {

// Of the layers of Whisper's encoder and decoder.
inline constexpr EncoderNames kWhisperNames{
    .attention_norm = "self_attn_layer_norm", .mlp_norm = "final_layer_norm", .up = "fc1", .down = "fc2"};

inline constexpr float kAudioNormEpsilon = 1e-5F;

// Starts a graph. Gives [rows, hidden], before the last norm.
Value encode_audio(Builder& g, WeightSource& source, const AudioConfig& config);

// Makes that graph's inputs. Any number of threads may use it at once.
class AudioFramer {
 public:
  explicit AudioFramer(const AudioConfig& config);

  // The first `rows` rows of a window that starts with `samples` and goes on with silence. Each is a token.
  MediaPiece piece(std::span<const float> samples, size_t rows) const;

 private:
  AudioConfig config_;
  LogMel log_mel_;
};

}  // namespace triga
