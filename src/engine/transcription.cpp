#include "engine/transcription.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/log.h"
#include "base/spelling.h"
#include "engine/generation_profile.h"
#include "hub/hash.h"

namespace triga {
namespace {

// For a window whose pass ran out of room before one whole segment, which is mostly a loop. Each retry has
// timestamps. The first is only for a pass that had none: they often end a loop, and let dense text be split.
constexpr auto kRetryTemperatures = std::to_array<float>({0, 0.2F, 0.4F, 0.6F, 0.8F});

size_t token_budget(const SamplingParams& params, const LLMOptions& options) {
  const size_t given = params.max_tokens != 0 ? params.max_tokens : options.max_tokens;
  return given != 0 ? given : SIZE_MAX;
}

std::string key_of_samples(std::span<const float> samples) {
  hub::Hasher hasher = hub::Hasher::sha256();
  hasher.update({reinterpret_cast<const char*>(samples.data()), samples.size_bytes()});
  return hasher.finish();
}

// If they end by saying one phrase three times or more, it is left once.
std::vector<TokenId> without_loop(std::vector<TokenId> words) {
  size_t longest = 0;
  for (size_t period = 1; period <= words.size() / 3; ++period) {
    const auto earlier = words.rbegin() + static_cast<ptrdiff_t>(period);
    const auto repeated =
        static_cast<size_t>(std::mismatch(earlier, words.rend(), words.rbegin()).first - earlier);
    if (repeated >= 2 * period) longest = std::max(longest, repeated);
  }
  words.resize(words.size() - longest);
  return words;
}

}  // namespace

Transcription::Transcription(TokenEngine& core, const PlannedRequest& request)
    : core_(core),
      plan_(request.transcription),
      params_(request.params),
      max_tokens_(token_budget(params_, core.args().options)),
      age_(request.age),
      window_(plan_->file, plan_->audio),
      reports_segments_(plan_->wants_times || !window_.is_whole_recording()),
      language_(plan_->language) {
  start_pass();
}

void Transcription::add_to(CompletionDelta& delta) {
  text_.clear();
  segments_.clear();
  const bool is_words = delta.profile.generated_tokens > pass_->rules.control_tokens();
  if (delta.token_id && is_words && delta.finish_reason != FinishReason::kStop) read_token(*delta.token_id);
  sum_profile(delta);
  if (!delta.finish_reason) {
    if (!pass_->rules.doubts_speech() && !pass_->segments.empty()) give_out_segments();
  } else if (delta.finish_reason != FinishReason::kError) {
    delta.finish_reason = end_pass(/*is_complete=*/delta.finish_reason == FinishReason::kStop);
  }
  delta.profile.audio_duration = window_.duration();
  delta.text = text_;
  if (reports_segments_) delta.segments = segments_;
  if (language_) delta.language = plan_->tokens.languages.at(*language_);
  if (plan_->tokens.languages.empty()) delta.language = "en";
}

void Transcription::start_pass() {
  const AudioConfig& audio = plan_->audio;
  const WindowRules::Task task{.language = language_ ? language_ : detected_,
                               .translates = plan_->translates,
                               .is_timed = reports_segments_ || retries_ != 0,
                               .is_silent = window_.is_silent()};
  // A prompt would sway the language, so then that takes a pass without it, whose encoding the next reuses.
  const bool only_detects =
      !task.language && !plan_->tokens.languages.empty() && plan_->prompt.size() > 1 && !task.is_silent;
  pass_.emplace(Pass{WindowRules(plan_->tokens, *audio.speech, task), task.is_timed, only_detects});
  pass_->words.reserve(core_.args().options.max_model_len);

  TokenPrompt prompt(std::vector<TokenId>(audio.rows, plan_->tokens.end));
  prompt.ids.insert(prompt.ids.end(), only_detects ? plan_->prompt.end() - 1 : plan_->prompt.begin(),
                    plan_->prompt.end());
  const bool may_recur =
      window_.is_whole_recording() && core_.args().options.prefix_cache_blocks != size_t{0};
  prompt.pieces.push_back({.key = key_of_samples(window_.samples()),
                           .piece = plan_->framer.piece(window_.samples(), audio.rows),
                           .keep = only_detects || may_recur});
  const auto rule = [this](std::span<const TokenId> generated, std::span<float> logits) {
    pass_->rules.apply(generated, logits);
  };
  pass_id_ = core_.add_generation(std::move(prompt), pass_params(), {.logits_rule = rule}, age_);
}

SamplingParams Transcription::pass_params() const {
  SamplingParams params = params_;
  params.max_tokens = pass_->only_detects ? 1 : max_tokens_ - ended_.generated_tokens;
  params.stop_token_ids = {plan_->tokens.end};
  const bool samples = params.top_k || params.top_p || params.min_p;
  params.temperature = params.temperature.value_or(samples ? 1 : 0);
  // A greedy request gives the same text each time, retries and all.
  if (params.seed || params.temperature == 0) params.seed = params.seed.value_or(0) + ended_passes_;
  if (retries_ != 0) params.temperature = std::max(*params.temperature, kRetryTemperatures[retries_ - 1]);
  return params;
}

void Transcription::sum_profile(CompletionDelta& delta) {
  const GenerationProfile pass = std::exchange(delta.profile, ended_);
  GenerationProfile& sum = delta.profile;
  if (ended_passes_ == 0) sum.ttft = pass.ttft;
  sum.media_time += pass.media_time;
  sum.prompt_time += pass.prompt_time;
  sum.prompt_tokens += pass.prompt_tokens;
  sum.cached_tokens += pass.cached_tokens;
  sum.decode_time += pass.decode_time;
  sum.generated_tokens += pass.generated_tokens;
  set_speeds(sum, ended_passes_ + (pass.generated_tokens != 0 ? 1 : 0));
  if (delta.finish_reason) {
    ended_ = sum;
    ++ended_passes_;
    if (delta.ran_on != nullptr) ran_on_.add(*delta.ran_on);
  }
  if (!ran_on_.shares().empty()) delta.ran_on = &ran_on_.shares();
}

void Transcription::read_token(TokenId token) {
  if (token < plan_->tokens.first_timestamp) return pass_->words.push_back(token);
  const auto row = static_cast<size_t>(token - plan_->tokens.first_timestamp);
  if (pass_->opened_at) {
    close_segment(row);
  } else {
    pass_->opened_at = row;
  }
}

void Transcription::close_segment(size_t row) {
  std::string text = plan_->tokenizer.decode(pass_->words, /*keep_special=*/false);
  if (!trim(text).empty())
    pass_->segments.push_back(
        {window_.time_of(pass_->opened_at.value_or(0)), window_.time_of(row), std::move(text)});
  pass_->words.clear();
  pass_->opened_at.reset();
  pass_->closed_at = row;
}

void Transcription::give_out_segments() {
  language_ = pass_->rules.language();
  for (TranscriptSegment& segment : pass_->segments) {
    if (!std::exchange(has_text_, true)) segment.text.erase(0, segment.text.find_first_not_of(' '));
    text_ += segment.text;
    segments_.push_back(std::move(segment));
  }
  pass_->segments.clear();
}

std::optional<FinishReason> Transcription::end_pass(bool is_complete) {
  const size_t all_rows = plan_->audio.rows;
  const bool is_cut = !is_complete && ended_.generated_tokens == max_tokens_;
  if (pass_->only_detects && !is_cut) {
    detected_ = pass_->rules.language();
    return go_on();
  }
  const bool is_stuck = !is_complete && !is_cut && !pass_->closed_at;
  if (pass_->rules.hears_nothing() || (pass_->rules.doubts_speech() && (is_stuck || window_.is_steady())))
    return is_cut ? FinishReason::kLength : move_on(all_rows);
  if (is_stuck) return retry_or_give_up();

  // What follows the last whole segment is heard again, unless the model said that there is no more.
  const bool is_unfinished = !is_cut && pass_->closed_at && (pass_->opened_at || !is_complete);
  if (!is_unfinished) close_segment(all_rows);
  give_out_segments();
  return is_cut ? FinishReason::kLength : move_on(*pass_->closed_at);
}

std::optional<FinishReason> Transcription::retry_or_give_up() {
  language_ = pass_->rules.language();
  if (retries_ == 0) first_words_ = pass_->words;
  retries_ += retries_ == 0 && pass_->is_timed ? 2 : 1;
  if (retries_ <= kRetryTemperatures.size()) return go_on();

  const size_t all_rows = plan_->audio.rows;
  log_warning(
      "words may be missing from {:.2f} to {:.2f} seconds of {}: the model repeats itself, or does not stop",
      window_.time_of(0), window_.time_of(all_rows), plan_->file.name);
  has_gaps_ = true;
  pass_->words = without_loop(std::move(first_words_));
  pass_->opened_at.reset();
  close_segment(all_rows);
  give_out_segments();
  return move_on(all_rows);
}

std::optional<FinishReason> Transcription::move_on(size_t rows) {
  retries_ = 0;
  detected_.reset();
  if (window_.advance(rows)) return go_on();
  return has_gaps_ ? FinishReason::kLength : FinishReason::kStop;
}

std::optional<FinishReason> Transcription::go_on() {
  if (ended_.generated_tokens == max_tokens_) return FinishReason::kLength;
  start_pass();
  return std::nullopt;
}

}  // namespace triga
