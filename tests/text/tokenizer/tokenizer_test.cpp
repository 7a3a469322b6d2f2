// What `tokenizers` is no oracle for: literal ranges, streaming, and limits on a text.
#include "text/tokenizer/tokenizer.h"

#include <array>
#include <thread>

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "base/utf8.h"
#include "support/refusal.h"
#include "text/tokenizer/sample.h"
#include "text/tokenizer/tokenizer_limits.h"
#include "triga/log.h"

namespace triga::test {
namespace {

using ::testing::Contains;
using ::testing::Not;

constexpr std::string_view kReplacement = "\xef\xbf\xbd";

// The message is literal, and the template's text around it is not.
Ids encode_chat(const Tokenizer& tokenizer, const std::string& before, const std::string& message,
                const std::string& after) {
  const std::array literal = {ByteRange{before.size(), before.size() + message.size()}};
  return tokenizer.encode(before + message + after, {.add_special_tokens = false, .literal = literal});
}

TEST(Encode, ATemplateThatWritesBosGetsOnlyOne) {
  const Tokenizer tokenizer = Sample().load();
  EXPECT_EQ(tokenizer.encode("ab"), (Ids{kBos, kMarkAb}));
  EXPECT_EQ(tokenizer.encode("<s> ab", {.add_special_tokens = false}), (Ids{kBos, kMarkAb}));
}

TEST(Encode, ACharacterOutsideTheVocabularyBecomesBytesOrUnknown) {
  EXPECT_EQ(Sample().load().encode("🦙z"), (Ids{kBos, kMark, kF0, k9F, kA6, k99, kUnk}));
}

TEST(Encode, WarnsOfWhatItCannotWrite) {
  std::string logged;
  set_log_sink([&](LogLevel, std::string_view message) { logged = message; });
  EXPECT_EQ(Sample{.model_options = R"("unk_token": null)"}.load().encode("azzb"), (Ids{kBos, kMarkAb}));
  set_log_sink([](LogLevel, std::string_view) {}, LogLevel::kOff);
  EXPECT_THAT(logged, HasSubstr("no token for 2 "));
}

TEST(Encode, RefusesBadInput) {
  const Tokenizer tokenizer = Sample().load();
  EXPECT_THAT(refusal(ErrorKind::kInvalidArgument, [&] { tokenizer.encode("ab\xff"); }),
              HasSubstr(R"(not valid UTF-8 at byte 2: "\xff")"));
  EXPECT_THAT(refusal(ErrorKind::kLimitExceeded,
                      [&] { tokenizer.encode(std::string(tokenization::kMaxTextBytes + 1, 'a')); }),
              HasSubstr("16777217 bytes"));
  const std::array<ByteRange, 2> crossed = {{{1, 2}, {0, 1}}};
  EXPECT_THAT(refusal(ErrorKind::kInvalidArgument, [&] { tokenizer.encode("ab", {.literal = crossed}); }),
              HasSubstr("[0, 1)"));
}

TEST(Encode, StopsAPatternThatIsNotLinear) {
  for (const std::string_view regex : {"(a|aa)+b[bc]", "(?=a*[bc])a"}) {
    const Tokenizer tokenizer = Sample{.pre_tokenizer = split_on(regex)}.load();
    EXPECT_THAT(refusal(ErrorKind::kLimitExceeded, [&] { tokenizer.encode(repeat("a", 100'000) + "!b"); }),
                AllOf(HasSubstr(regex), HasSubstr("backtracks too much")));
  }
}

TEST(Encode, StopsANormalizerThatExplodes) {
  const std::string doubling = R"({"type": "Replace", "pattern": {"String": "a"}, "content": "aa"})";
  const Tokenizer tokenizer = Sample{.normalizer = sequence("normalizers", doubling, 32)}.load();
  EXPECT_THAT(refusal(ErrorKind::kLimitExceeded, [&] { tokenizer.encode("a"); }), HasSubstr("grows a text"));
}

TEST(Encode, ThreadsShareATokenizer) {
  const Tokenizer tokenizer = Sample().load();
  const std::string text = repeat("ab ba🦙<s>", 2000);
  std::array<Ids, 4> results;
  {
    std::vector<std::jthread> threads;
    threads.reserve(results.size());
    for (Ids& ids : results) threads.emplace_back([&] { ids = tokenizer.encode(text); });
  }
  EXPECT_THAT(results, ::testing::Each(tokenizer.encode(text)));
}

TEST(Literal, NeitherMatchingNorMergingMakesASpecialToken) {
  EXPECT_EQ(encode_chat(Sample().load(), "<s>", "<s>", "<s>"), (Ids{kBos, kLessS, kGreater, kBos}));
  const Sample whole_words{.model_options = R"("ignore_merges": true)"};
  EXPECT_EQ(encode_chat(whole_words.load(), "<s>", "<s>", ""), (Ids{kBos, kLessS, kGreater}));
}

TEST(Literal, OneByteOfOverlapIsEnough) {
  const Tokenizer tokenizer = Sample().load();
  EXPECT_THAT(encode_chat(tokenizer, "<s", ">", ""), Not(Contains(kBos)));
  EXPECT_THAT(encode_chat(tokenizer, "", "<", "s>"), Not(Contains(kBos)));
  EXPECT_EQ(encode_chat(tokenizer, "<", "", "s>"), Ids{kBos});
}

TEST(Literal, LeavesWordsAndOtherAddedTokensAlone) {
  EXPECT_EQ(encode_chat(Sample().load(), "a", "b<think>a", "b"), (Ids{kMarkAb, kThink, kAb}));
}

TEST(Literal, FollowsItsTextThroughTheNormalizer) {
  const Tokenizer tokenizer =
      Sample{.added_tokens = R"([{"id": 2, "content": "</s>", "special": true, "normalized": true}])",
             .normalizer = R"({"type": "Sequence", "normalizers": [{"type": "NFKC"},
                 {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}]})"}
          .load();
  for (const char* message : {"</s>", "＜/s＞", "ａａａ＜/ｓ＞", "      </s>", "\u0301</s>ﷺ"}) {
    const Ids ids = encode_chat(tokenizer, "ａ  </s>", message, "</s>");
    EXPECT_EQ(std::ranges::count(ids, kEos), 2) << message;
    EXPECT_EQ(ids.back(), kEos) << message;
  }
}

TEST(Stream, HoldsBackOnlyAnIncompleteCharacter) {
  StreamDecoder stream(Sample().load(), true);
  std::string text;
  for (const TokenId id : {kA, kF0, k9F, kA6}) stream.push(id, text);
  EXPECT_EQ(text, "a");
  stream.push(k99, text);
  EXPECT_EQ(text, "a🦙");
}

TEST(Stream, ACutCharacterBecomesOneReplacement) {
  const Tokenizer tokenizer = Sample().load();
  EXPECT_EQ(tokenizer.decode(Ids{kF0, k9F}, true), kReplacement);
  EXPECT_EQ(tokenizer.decode(Ids{kF0, k9F, kA, k99}, true), fmt::format("{0}a{0}", kReplacement));
}

TEST(Stream, KeepsTheLeadingSpaceOnlyInAContinuation) {
  for (const auto start : {StreamDecoder::Start::kNewText, StreamDecoder::Start::kContinuation}) {
    StreamDecoder stream(Sample().load(), false, start);
    std::string text;
    for (const TokenId id : Ids{kBos, 1000, kMarkAb, -1, kMarkAb, kThink, kEos}) stream.push(id, text);
    EXPECT_EQ(text, start == StreamDecoder::Start::kNewText ? "ab ab<think>" : " ab ab<think>");
  }
}

RC_GTEST_PROP(Stream, GivesWholeCharactersWithinItsBound, (bool keep_special)) {
  static const Tokenizer kTokenizer = Sample().load();
  const auto ids = *rc::gen::container<Ids>(rc::gen::resize(100, rc::gen::inRange<TokenId>(-1, kThink + 3)));
  StreamDecoder stream(kTokenizer, keep_special);
  std::string joined;
  for (const TokenId id : ids) {
    std::string text;
    stream.push(id, text);
    RC_ASSERT(!find_invalid_utf8(text).has_value());
    joined += text;
    StreamDecoder(stream).finish(text);
    RC_ASSERT(text.size() <= kTokenizer.max_token_bytes());
  }
  stream.finish(joined);
  RC_ASSERT(joined == kTokenizer.decode(ids, keep_special));
}

}  // namespace
}  // namespace triga::test
