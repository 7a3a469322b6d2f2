#include "server/subtitles.h"

#include <cmath>

#include <fmt/core.h>

#include "base/spelling.h"

namespace triga::server {
namespace {

std::string clock_time(double seconds, char decimal_mark) {
  const long long ms = std::llround(seconds * 1000);
  return fmt::format("{:02}:{:02}:{:02}{}{:03}", ms / 3'600'000, ms / 60'000 % 60, ms / 1000 % 60,
                     decimal_mark, ms % 1000);
}

// On one line, as an empty one would end the cue, and with no arrow, which would begin another.
std::string cue_text(const TranscriptSegment& segment, bool is_markup) {
  std::string text;
  for (const char c : trim(segment.text)) {
    if (is_markup && (c == '&' || c == '<' || c == '>')) {
      text += c == '&' ? "&amp;" : c == '<' ? "&lt;" : "&gt;";
      continue;
    }
    while (c == '>' && text.ends_with("--")) text.pop_back();
    text += c == '\n' || c == '\r' ? ' ' : c;
  }
  return text;
}

}  // namespace

std::string time_span(const TranscriptSegment& segment, char decimal_mark) {
  return clock_time(segment.start, decimal_mark) + " --> " + clock_time(segment.end, decimal_mark);
}

std::string srt_text(std::span<const TranscriptSegment> segments) {
  std::string file;
  size_t number = 0;
  for (const TranscriptSegment& segment : segments) {
    const std::string text = cue_text(segment, /*is_markup=*/false);
    if (!text.empty()) file += fmt::format("{}\n{}\n{}\n\n", ++number, time_span(segment, ','), text);
  }
  return file;
}

std::string vtt_text(std::span<const TranscriptSegment> segments) {
  std::string file = "WEBVTT\n\n";
  for (const TranscriptSegment& segment : segments) {
    const std::string text = cue_text(segment, /*is_markup=*/true);
    if (!text.empty()) file += fmt::format("{}\n{}\n\n", time_span(segment), text);
  }
  return file;
}

}  // namespace triga::server
