#include <gtest/gtest.h>

#include "support/new_count.h"
#include "text/tokenizer/sample.h"

namespace triga::test {

TEST(Stream, AllocatesNothing) {
  for (const Sample& sample : {Sample{}, Sample{.decoder = R"({"type": "ByteLevel"})"}}) {
    const Tokenizer tokenizer = sample.load();
    StreamDecoder stream(tokenizer, true);
    std::string text;
    text.reserve(tokenizer.max_token_bytes() * tokenizer.size());
    const size_t before = calls_to_new();
    ASSERT_GT(before, 0U);
    for (TokenId id = 0; id <= kThink; ++id) stream.push(id, text);
    stream.finish(text);
    EXPECT_EQ(calls_to_new(), before);
  }
}

}  // namespace triga::test
