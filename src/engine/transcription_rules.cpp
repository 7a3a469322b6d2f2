#include "engine/transcription_rules.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/error.h"
#include "engine/sampler.h"

namespace triga {
namespace {

constexpr float kForbiddenLogit = -std::numeric_limits<float>::infinity();
// The thresholds that Whisper's authors recommend.
constexpr double kNoSpeechProbability = 0.6;
constexpr double kUnsureLogprob = -1;

void forbid_range(std::span<float> logits, size_t begin, size_t end = SIZE_MAX) {
  end = std::min(end, logits.size());
  if (begin < end) std::ranges::fill(logits.subspan(begin, end - begin), kForbiddenLogit);
}

void force_token(std::span<float> logits, TokenId token) {
  forbid_range(logits, 0);
  logits[token] = 0;
}

}  // namespace

SpeechTokens find_speech_tokens(const Tokenizer& tokenizer, size_t vocab_size, bool is_multilingual) {
  TokenId last = 0;
  const auto next = [&](std::string_view text) {
    const std::optional<TokenId> id = tokenizer.find_added_token(text);
    if (!id || *id <= last || static_cast<size_t>(*id) >= vocab_size) {
      fail(ErrorKind::kInvalidFile, "the tokenizer is not this Whisper model's: its token {} is {}", text,
           id ? "out of place" : "missing");
    }
    return last = *id;
  };
  SpeechTokens tokens{.end = next("<|endoftext|>"),
                      .start = next("<|startoftranscript|>"),
                      .translate = next("<|translate|>"),
                      .transcribe = next("<|transcribe|>"),
                      .previous_text = next("<|startofprev|>"),
                      .no_timestamps = next("<|notimestamps|>")};
  // Tokenizers differ in their name for the first, and older ones have no timestamps.
  tokens.no_speech = tokens.no_timestamps - 1;
  tokens.first_timestamp = tokens.no_timestamps + 1;
  if (static_cast<size_t>(tokens.first_timestamp) == vocab_size)
    fail(ErrorKind::kUnsupported, "this Whisper model's vocabulary has no timestamps");

  for (TokenId id = tokens.start + 1; is_multilingual && id < tokens.translate; ++id) {
    const std::string text = tokenizer.token_bytes(id);
    if (text.size() > 4 && text.starts_with("<|") && text.ends_with("|>"))
      tokens.languages.emplace(id, text.substr(2, text.size() - 4));
  }
  if (is_multilingual && tokens.languages.empty())
    fail(ErrorKind::kInvalidFile, "this Whisper model is multilingual, but its tokenizer has no languages");
  return tokens;
}

WindowRules::WindowRules(const SpeechTokens& tokens, const SpeechConfig& config, const Task& task)
    : tokens_(tokens), config_(config), task_(task) {
  if (!tokens.languages.empty())
    controls_ = {task.language.value_or(0), task.translates ? tokens.translate : tokens.transcribe};
  if (!task.is_timed) controls_.push_back(tokens.no_timestamps);
}

void WindowRules::apply(std::span<const TokenId> generated, std::span<float> logits) {
  if (generated.empty()) read_first(logits);
  if (generated.size() < controls_.size()) return force_token(logits, controls_[generated.size()]);
  if (task_.is_silent) return force_token(logits, tokens_.end);

  const std::span<const TokenId> written = generated.subspan(controls_.size());
  for (const TokenId token : config_.suppressed) logits[token] = kForbiddenLogit;
  if (written.empty()) {
    for (const TokenId token : config_.suppressed_at_first) logits[token] = kForbiddenLogit;
  }
  forbid_range(logits, tokens_.end + 1, task_.is_timed ? tokens_.first_timestamp : SIZE_MAX);
  if (task_.is_timed) limit_timestamps(written, logits);

  if (std::ranges::all_of(logits, [](float logit) { return logit == kForbiddenLogit; }))
    fail(ErrorKind::kInvalidFile, "the model's suppress_tokens leave it no token to write");
  if (doubts_speech()) {
    best_logprobs_ += std::ranges::max(logits) - log_sum_exp(logits);
    ++judged_;
  }
}

bool WindowRules::doubts_speech() const { return no_speech_probability_ > kNoSpeechProbability; }

bool WindowRules::hears_nothing() const {
  return task_.is_silent || best_logprobs_ < kUnsureLogprob * static_cast<double>(judged_);
}

void WindowRules::read_first(std::span<const float> logits) {
  no_speech_probability_ = std::exp(logits[tokens_.no_speech] - log_sum_exp(logits));
  if (task_.language || tokens_.languages.empty()) return;
  const auto logit_of = [&](const auto& language) { return logits[language.first]; };
  task_.language = controls_[0] = std::ranges::max_element(tokens_.languages, {}, logit_of)->first;
}

void WindowRules::limit_timestamps(std::span<const TokenId> written, std::span<float> logits) const {
  const auto first = static_cast<size_t>(tokens_.first_timestamp);
  if (written.empty()) {
    forbid_range(logits, 0, first);
    if (config_.latest_first_timestamp) forbid_range(logits, first + *config_.latest_first_timestamp + 1);
    return;
  }
  const auto is_time = [&](TokenId token) { return token >= tokens_.first_timestamp; };
  const bool after_time = is_time(written.back());
  if (after_time && std::ranges::count_if(written, is_time) % 2 != 0) return forbid_range(logits, first);

  // Times never fall, and a segment ends later than it starts.
  const auto latest = static_cast<size_t>(std::ranges::max(written));
  forbid_range(logits, first, after_time ? latest : latest + 1);
  if (after_time) forbid_range(logits, 0, tokens_.end);

  // Many times share the probability that one comes next, so they are weighed together.
  const std::span<const float> times = logits.subspan(first);
  if (std::ranges::max(times) != kForbiddenLogit &&
      log_sum_exp(times) > std::ranges::max(logits.first(first)))
    forbid_range(logits, 0, first);
}

}  // namespace triga
