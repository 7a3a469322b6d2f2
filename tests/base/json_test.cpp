#include "base/json.h"

#include <nlohmann/json.hpp>

#include "support/refusal.h"

namespace triga::test {
namespace {

std::string refusal_of(ErrorKind kind, std::string_view text) {
  std::string message = refusal(kind, [&] { parse_json(text, "a.json"); });
  EXPECT_THAT(message, ::testing::StartsWith("a.json"));
  return message;
}

std::string reprinted(std::string_view text) { return dump_json(parse_json(text, "a.json")); }

TEST(Json, KeepsValuesAndTheOrderOfKeys) {
  constexpr std::string_view kText =
      R"({"z":[null,true,-1,18446744073709551615,0.5,"é\n"],"a":{"y":{},"b":[]}})";
  EXPECT_EQ(reprinted(kText), kText);
}

TEST(Json, ARepeatedKeyKeepsItsPlaceAndTakesTheLastValue) {
  EXPECT_EQ(reprinted(R"({"a": [1], "b": 2, "a": {"a": 3}})"), R"({"a":{"a":3},"b":2})");
}

TEST(Json, TakesABomAndCrlf) { EXPECT_EQ(reprinted("\ufeff{\r\n\"a\": 1\r\n}\r\n"), R"({"a":1})"); }

TEST(Json, SaysWhatIsWrongAndWhere) {
  constexpr ErrorKind kInvalid = ErrorKind::kInvalidFile;
  EXPECT_THAT(refusal_of(kInvalid, ""), HasSubstr("empty"));
  EXPECT_THAT(refusal_of(kInvalid, "\xff\xfe{"), HasSubstr("UTF-16"));
  EXPECT_THAT(refusal_of(kInvalid, {"{}\0x", 4}), HasSubstr("NUL at byte 2"));
  EXPECT_THAT(refusal_of(kInvalid, "{\n\"a\": 1,\n}"), HasSubstr("line 3"));
  EXPECT_THAT(refusal_of(kInvalid, "{} {}"), HasSubstr("end of input"));
  EXPECT_THAT(refusal_of(kInvalid, "\"\xff\""), HasSubstr("UTF-8"));
  EXPECT_LT(refusal_of(kInvalid, '"' + std::string(10'000, 'x')).size(), 300U);
  EXPECT_LT(refusal_of(kInvalid, std::string(10'000, '9')).size(), 300U);
}

TEST(Json, LimitsDepth) {
  const auto nested = [](size_t depth) { return std::string(depth, '[') + std::string(depth, ']'); };
  EXPECT_EQ(reprinted(nested(kMaxJsonDepth)), nested(kMaxJsonDepth));
  EXPECT_THAT(refusal_of(ErrorKind::kLimitExceeded, nested(kMaxJsonDepth + 1)), HasSubstr("128 levels"));
}

TEST(Json, LimitsSize) {
  EXPECT_THAT(refusal_of(ErrorKind::kLimitExceeded, std::string(kMaxJsonBytes + 1, ' ')),
              HasSubstr(std::to_string(kMaxJsonBytes + 1) + " bytes"));
}

TEST(Json, LimitsTheNumberOfValues) {
  std::string text = "[";
  for (size_t i = 0; i < kMaxJsonValues; ++i) text += "0,";
  text.back() = ']';  // the list itself is the one too many
  EXPECT_THAT(refusal_of(ErrorKind::kLimitExceeded, text), HasSubstr("2000000 values"));
}

TEST(Json, DumpsBadBytesAsReplacements) { EXPECT_EQ(dump_json("a\xff"), "\"a\ufffd\""); }

TEST(Json, FindsOnlyMembersThatAreNotNull) {
  const Json object = parse_json(R"({"zero": 0, "null": null})", "a.json");
  EXPECT_EQ(find_member(object, "zero"), &object.at("zero"));
  EXPECT_EQ(find_member(object, "null"), nullptr);
  EXPECT_EQ(find_member(object, "absent"), nullptr);
  EXPECT_EQ(find_member(object.at("zero"), "zero"), nullptr);
}

}  // namespace
}  // namespace triga::test
