// What Whisper's decoder may write. After the start token it names the language and the task, and then
// writes text, or segments of the form <|start time|> text <|end time|>.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "formats/audio_config.h"
#include "text/tokenizer/tokenizer.h"

namespace triga {

// In the order of their ids. Text comes before them all.
struct SpeechTokens {
  TokenId end = 0;
  TokenId start = 0;
  std::map<TokenId, std::string> languages;  // their codes; empty in a model for English alone
  TokenId translate = 0;
  TokenId transcribe = 0;
  TokenId previous_text = 0;
  TokenId no_speech = 0;
  TokenId no_timestamps = 0;
  TokenId first_timestamp = 0;  // each id after it is a row later
};

// Throws unless the tokenizer is Whisper's, and fits the vocabulary.
SpeechTokens find_speech_tokens(const Tokenizer& tokenizer, size_t vocab_size, bool is_multilingual);

// For one pass of the decoder over one window, whose prompt ends with the start token. It has the decoder
// write the control tokens too, so that one run of the encoder serves for the language and for the words.
class WindowRules {
 public:
  struct Task {
    std::optional<TokenId> language;  // else the likeliest
    bool translates = false;
    bool is_timed = false;
    bool is_silent = false;  // it ends after the control tokens
  };

  // It refers to `tokens` and `config`.
  WindowRules(const SpeechTokens& tokens, const SpeechConfig& config, const Task& task);

  // A Constraints::logits_rule.
  void apply(std::span<const TokenId> generated, std::span<float> logits);

  size_t control_tokens() const { return controls_.size(); }
  // These two are known after the first token.
  std::optional<TokenId> language() const { return task_.language; }
  bool doubts_speech() const;
  // Whether it doubts that there is speech, and is also unsure of what it has written.
  bool hears_nothing() const;

 private:
  void read_first(std::span<const float> logits);
  void limit_timestamps(std::span<const TokenId> written, std::span<float> logits) const;

  const SpeechTokens& tokens_;
  const SpeechConfig& config_;
  Task task_;
  std::vector<TokenId> controls_;
  double no_speech_probability_ = 0;
  double best_logprobs_ = 0;  // summed over `judged_` tokens
  size_t judged_ = 0;
};

}  // namespace triga
