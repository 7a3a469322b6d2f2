#include "server/transcript_format.h"

#include <utility>

#include <nlohmann/json.hpp>

#include "server/language_names.h"
#include "server/reply_format.h"
#include "server/subtitles.h"

namespace triga::server {

std::optional<std::string> TranscriptFormat::add(const Choice& piece) {
  all_.segments.insert(all_.segments.end(), piece.segments.begin(), piece.segments.end());
  if (!piece.language.empty()) all_.language = piece.language;
  all_.finish_reason = piece.finish_reason;
  all_.profile = piece.profile;
  all_.ran_on = piece.ran_on;

  if (piece.text.empty()) return std::nullopt;
  all_.text += piece.text;
  return dump_json({{"type", "transcript.text.delta"}, {"delta", piece.text}});
}

HttpResponse TranscriptFormat::whole() const {
  constexpr const char* kPlain = "text/plain; charset=utf-8";
  if (style_ == TranscriptStyle::kText) return {.body = all_.text + '\n', .content_type = kPlain};
  if (style_ == TranscriptStyle::kSrt) return {.body = srt_text(all_.segments), .content_type = kPlain};
  if (style_ == TranscriptStyle::kVtt)
    return {.body = vtt_text(all_.segments), .content_type = "text/vtt; charset=utf-8"};

  const double duration = all_.profile.audio_duration;
  Json reply = {{"text", all_.text}, {"usage", {{"type", "duration"}, {"seconds", duration}}}};
  if (style_ == TranscriptStyle::kVerboseJson) {
    const bool translates = task_ == Task::kTranslation;
    reply.update({{"task", translates ? "translate" : "transcribe"},
                  {"language", language_name(translates ? "en" : all_.language)},
                  {"duration", duration},
                  {"segments", segments_json(all_.segments)}});
  }
  return {.body = dump_json(with_figures(std::move(reply)))};
}

std::string TranscriptFormat::done_event() const {
  const GenerationProfile& profile = all_.profile;
  const Json usage = {{"type", "tokens"},
                      {"input_tokens", profile.prompt_tokens},
                      {"output_tokens", profile.generated_tokens},
                      {"total_tokens", profile.prompt_tokens + profile.generated_tokens}};
  return dump_json(with_figures({{"type", "transcript.text.done"}, {"text", all_.text}, {"usage", usage}}));
}

Json TranscriptFormat::with_figures(Json reply) const {
  reply["languages"] = all_.language.empty() ? Json::array() : Json::array({{{"code", all_.language}}});
  reply["finish_reason"] = finish_reason_name(*all_.finish_reason);
  reply["timings"] = timings_json(all_.profile);
  reply["ran_on"] = all_.ran_on;
  return reply;
}

}  // namespace triga::server
