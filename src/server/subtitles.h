// Timed segments as SubRip and WebVTT files.
#pragma once

#include <span>
#include <string>

#include "triga/media.h"

namespace triga::server {

// Such as "00:01:02.500 --> 00:01:04.000".
std::string time_span(const TranscriptSegment& segment, char decimal_mark = '.');

// Segments with no text are left out.
std::string srt_text(std::span<const TranscriptSegment> segments);
std::string vtt_text(std::span<const TranscriptSegment> segments);

}  // namespace triga::server
