#include "server/subtitles.h"

#include <vector>

#include <gtest/gtest.h>

namespace triga::server {
namespace {

const std::vector<TranscriptSegment> kSegments = {
    {0, 59.9996, " One."}, {60, 61, " "}, {3725.5, 43200, " a\n\nb --> <i>&"}};

TEST(Subtitles, SubRip) {
  EXPECT_EQ(srt_text(kSegments),
            "1\n00:00:00,000 --> 00:01:00,000\nOne.\n\n2\n01:02:05,500 --> 12:00:00,000\na  b -> <i>&\n\n");
}

TEST(Subtitles, WebVtt) {
  EXPECT_EQ(vtt_text(kSegments),
            "WEBVTT\n\n00:00:00.000 --> 00:01:00.000\nOne.\n\n"
            "01:02:05.500 --> 12:00:00.000\na  b --&gt; &lt;i&gt;&amp;\n\n");
}

}  // namespace
}  // namespace triga::server
