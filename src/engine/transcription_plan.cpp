#include "engine/transcription_plan.h"

#include <algorithm>
#include <string>
#include <utility>

#include "base/error.h"
#include "base/spelling.h"
#include "engine/encoder_stage.h"
#include "media/audio.h"

namespace triga {
namespace {

void check_transcription_params(const SamplingParams& params) {
  const auto refuse_if = [](bool is_set, std::string_view name) {
    if (is_set) fail(ErrorKind::kInvalidArgument, "{} does not apply to a transcription", name);
  };
  refuse_if(!params.stop.empty(), "stop");
  refuse_if(!params.stop_token_ids.empty(), "stop_token_ids");
  refuse_if(params.ignore_eos, "ignore_eos");
  refuse_if(!params.json_schema.empty(), "json_schema");
  refuse_if(!params.skip_special_tokens, "turning off skip_special_tokens");
}

std::optional<TokenId> language_token(const SpeechTokens& tokens, const TranscriptionOptions& options) {
  const std::string wanted = to_lower(options.language);
  if (tokens.languages.empty() && options.translate)
    fail(ErrorKind::kUnsupported, "this model knows only English, and cannot translate");
  if (wanted.empty() || (tokens.languages.empty() && wanted == "en")) return std::nullopt;

  std::string known;
  for (const auto& [id, code] : tokens.languages) {
    if (code == wanted) return id;
    known.append(known.empty() ? "" : ", ").append(code);
  }
  fail(ErrorKind::kInvalidArgument, "the language {} is not one of this model's: {}", quote(options.language),
       known.empty() ? "en" : known);
}

std::vector<TokenId> window_prompt(const Tokenizer& tokenizer, const SpeechTokens& tokens,
                                   std::string_view previous, size_t positions) {
  if (trim(previous).empty()) return {tokens.start};
  const std::string text = " " + std::string(trim(previous));
  const ByteRange all{0, text.size()};
  std::vector<TokenId> ids = tokenizer.encode(text, {.add_special_tokens = false, .literal = {&all, 1}});
  if (const TokenId highest = std::ranges::max(ids); highest >= tokens.end) {
    fail(ErrorKind::kInvalidArgument, "the prompt holds {}, which is one of the model's control tokens",
         quote(tokenizer.token_bytes(highest)));
  }
  // The model was trained with at most half of its positions for earlier text.
  if (const size_t most = std::max<size_t>(positions / 2, 1) - 1; ids.size() > most) {
    fail(ErrorKind::kContextOverflow, "the prompt has {} tokens, and this speech model takes at most {}",
         ids.size(), most);
  }
  ids.insert(ids.begin(), tokens.previous_text);
  ids.push_back(tokens.start);
  return ids;
}

}  // namespace

std::shared_ptr<const TranscriptionPlan> plan_transcription(const Model& model, const Tokenizer& tokenizer,
                                                            const Speech& speech,
                                                            const SamplingParams& params) {
  if (speech.audio.kind != MediaKind::kAudio)
    fail(ErrorKind::kInvalidArgument, "{} was given as an image, and cannot be transcribed",
         speech.audio.name);
  check_transcription_params(params);
  const auto& audio =
      std::get<AudioConfig>(dynamic_cast<const EncoderStage&>(*model.encoder()).tower_config());
  const AudioReader header(speech.audio, audio.sample_rate);
  const ModelConfig& config = model.config();
  const SpeechTokens tokens = find_speech_tokens(tokenizer, config.vocab_size, audio.speech->is_multilingual);
  return std::make_shared<TranscriptionPlan>(TranscriptionPlan{
      .file = speech.audio,
      .audio = audio,
      .framer = AudioFramer(audio),
      .tokenizer = tokenizer,
      .tokens = tokens,
      .prompt = window_prompt(tokenizer, tokens, speech.options.prompt, config.context_length - audio.rows),
      .language = language_token(tokens, speech.options),
      .translates = speech.options.translate,
      .wants_times = speech.options.timestamps});
}

}  // namespace triga
