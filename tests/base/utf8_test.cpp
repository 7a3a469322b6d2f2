#include "base/utf8.h"

#include <vector>

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "base/error.h"

namespace triga {
namespace {

std::string encoded(char32_t code_point) {
  std::string text;
  append_utf8(text, code_point);
  return text;
}

std::u32string decoded(std::string_view text) {
  std::u32string characters;
  while (!text.empty()) {
    const Utf8Char next = decode_utf8(text);
    characters += next.code_point;
    text.remove_prefix(next.size);
  }
  return characters;
}

TEST(Utf8, EncodesAsTheCompilerDoes) {
  std::string text;
  for (const char32_t character : std::u32string_view(U"\x7f\u0080\u07ff\u0800\uffff\U00010000\U0010ffff")) {
    append_utf8(text, character);
  }
  EXPECT_EQ(text, "\x7f\u0080\u07ff\u0800\uffff\U00010000\U0010ffff");
}

TEST(Utf8, EveryCharacterRoundTripsAndIsIncompleteWithoutItsLastByte) {
  for (char32_t code_point = 0; code_point <= 0x10ffff; ++code_point) {
    if (code_point >= 0xd800 && code_point <= 0xdfff) continue;
    const std::string text = encoded(code_point);
    const Utf8Char whole = decode_utf8(text);
    ASSERT_TRUE(whole.status == Utf8Char::kValid && whole.code_point == code_point &&
                whole.size == text.size())
        << text;
    if (text.size() == 1) continue;
    const Utf8Char cut = decode_utf8({text.data(), text.size() - 1});
    ASSERT_TRUE(cut.status == Utf8Char::kIncomplete && cut.size == text.size() - 1) << text;
  }
}

TEST(Utf8, ReplacesEachMaximalSubpartOnce) {
  const auto replaced = [](size_t count) { return std::u32string(count, kReplacementCharacter); };
  EXPECT_EQ(decoded("\xc1\xbf"), replaced(2));          // overlong
  EXPECT_EQ(decoded("\xe0\x9f\xbf"), replaced(3));      // overlong
  EXPECT_EQ(decoded("\xf0\x8f\xbf\xbf"), replaced(4));  // overlong
  EXPECT_EQ(decoded("\xed\xa0\x80"), replaced(3));      // a surrogate
  EXPECT_EQ(decoded("\xf4\x90\x80\x80"), replaced(4));  // past U+10FFFF
  EXPECT_EQ(decoded("\xf0\x9f\x90!\xe2\x82"), replaced(1) + U"!" + replaced(1));
  EXPECT_EQ(decode_utf8("\xed\xa0").status, Utf8Char::kInvalid);  // no third byte could help
}

RC_GTEST_PROP(Utf8, IsValidUpToWhereEncodingWhatWasDecodedDiffers, (const std::string& bytes)) {
  std::string again;
  for (const char32_t character : decoded(bytes)) append_utf8(again, character);
  const std::optional<size_t> invalid = find_invalid_utf8(bytes);
  RC_ASSERT(invalid.has_value() == (again != bytes));
  if (invalid) RC_ASSERT(again.starts_with(bytes.substr(0, *invalid) + "\ufffd"));
}

TEST(Utf8, DropsOneLeadingBom) {
  EXPECT_EQ(without_bom("\ufeff\ufeffx"), "\ufeffx");
  EXPECT_EQ(without_bom("x\ufeff"), "x\ufeff");
}

TEST(Quote, EscapesControlsAndBadBytesOnly) {
  EXPECT_EQ(quote("modèl\n\x1b[0m\xff\u009b"), R"("modèl\x0a\x1b[0m\xff\xc2\x9b")");
  EXPECT_EQ(quote(std::string(1000, 'x')), '"' + std::string(119, 'x') + "...\"");
}

RC_GTEST_PROP(Quote, IsShortValidAndOnOneLine, (const std::string& bytes)) {
  const std::string quoted = quote(bytes + bytes + bytes);
  RC_ASSERT(quoted.size() < 140U);
  RC_ASSERT(!find_invalid_utf8(quoted).has_value());
  RC_ASSERT(quoted.find_first_of("\n\r\x1b") == std::string::npos);
}

}  // namespace
}  // namespace triga
