#include "base/base64.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

namespace triga::test {
namespace {

std::vector<std::byte> bytes_in(std::string_view text) {
  const auto view = std::as_bytes(std::span(text));
  return {view.begin(), view.end()};
}

TEST(Base64, GivesTheVectorsOfRfc4648) {
  for (const auto& [plain, encoded] :
       {std::pair{"", ""}, {"f", "Zg=="}, {"fo", "Zm8="}, {"foo", "Zm9v"}, {"foobar", "Zm9vYmFy"}}) {
    EXPECT_EQ(encode_base64(bytes_in(plain)), encoded);
    EXPECT_EQ(decode_base64(encoded), bytes_in(plain));
  }
}

TEST(Base64, TakesWhatClientsSend) {
  EXPECT_EQ(decode_base64("Zm9v\r\nYg\n"), bytes_in("foob"));
  EXPECT_EQ(decode_base64("-_-_"), decode_base64("+/+/"));
}

TEST(Base64, RefusesOtherText) {
  for (const char* text : {"Z", "Zg==Zg==", "Zm9v!", "Zm 9v", "\xff\xff\xff\xff"})
    EXPECT_FALSE(decode_base64(text)) << text;
}

RC_GTEST_PROP(Base64, DecodesWhatItEncodes, (const std::string& text)) {
  RC_ASSERT(decode_base64(encode_base64(bytes_in(text))) == std::optional(bytes_in(text)));
}

}  // namespace
}  // namespace triga::test
