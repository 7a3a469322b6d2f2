// Whisper's encoder, which Qwen2-Audio has too. All sizes are checked.
#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "triga/token.h"

namespace triga {

// What a model that transcribes says of its tokens. The tokenizer knows the control tokens.
struct SpeechConfig {
  bool is_multilingual = false;  // else it takes no token for a language or a task
  std::vector<TokenId> suppressed;
  std::vector<TokenId> suppressed_at_first;
  std::optional<size_t> latest_first_timestamp;  // in rows
};

struct AudioConfig {
  static constexpr size_t kFramesPerRow = 2;

  size_t sample_rate = 0;
  size_t frame_samples = 0;
  size_t hop_samples = 0;
  size_t mel_bands = 0;

  size_t rows = 0;  // the most that one run takes
  size_t hidden_size = 0;
  size_t heads = 0;  // divides hidden_size
  size_t intermediate_size = 0;
  size_t layers = 0;
  std::string activation;

  std::optional<SpeechConfig> speech;  // else its rows become tokens of a text model

  size_t row_samples() const { return kFramesPerRow * hop_samples; }
  size_t window_samples() const { return rows * row_samples(); }
  double seconds(size_t samples) const {
    return static_cast<double>(samples) / static_cast<double>(sample_rate);
  }
};

// Qwen2-Audio's chat template is a part of transformers' code, and wins over the tokenizer's, which may be
// for text alone. Empty for any other folder, and for one that has a template in a file of its own.
std::optional<std::string> built_in_audio_template(const std::filesystem::path& folder);

}  // namespace triga
