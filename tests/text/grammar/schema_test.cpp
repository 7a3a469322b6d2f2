// What schemas rule out, and which are refused. test_against_jsonschema.py checks what they allow.
#include <gtest/gtest.h>

#include "support/refusal.h"
#include "text/grammar/walk.h"
#include "text/tokenizer/sample.h"

namespace triga::test {
namespace {

using Texts = std::initializer_list<std::string>;

void expect_only(std::string_view schema, Texts good, Texts bad) {
  const GrammarPtr grammar = grammar_of(schema);
  for (const std::string& text : good) EXPECT_TRUE(accepts(grammar, text)) << text;
  for (const std::string& text : bad) EXPECT_FALSE(accepts(grammar, text)) << text;
}

void expect_refused(ErrorKind kind, const std::string& schema, const std::string& message) {
  EXPECT_THAT(refusal(kind, [&] { grammar_of(schema); }), HasSubstr(message)) << schema.substr(0, 200);
}

// `format`, with each number below `count` and the one after it, joined by commas.
std::string numbered(std::string_view format, size_t count) {
  std::string list;
  for (size_t i = 0; i < count; ++i)
    list += (i == 0 ? "" : ",") + fmt::format(fmt::runtime(format), i, i + 1);
  return list;
}

TEST(Schema, EscapesAreWholeCharacters) {
  expect_only(R"({"type": "string", "maxLength": 1})",
              {R"("\ud83e\uDD99")", R"("\u00e9")", R"("\u0000")", R"("\/")"},
              {R"("\ud83e")", R"("\udd99")", R"("\ud83e\u00e9")", R"("\x41")", "\"\n\"", R"("\n\n")"});
}

TEST(Schema, AnExtraPropertyCannotSpellADeclaredOne) {
  expect_only(R"({"properties": {"é/": {"type": "null"}}, "additionalProperties": true})",
              {R"({"é/":null,"é":1})"}, {R"({"é/":null,"é/":1})", R"({"\u00e9/":1})", R"({"é\/":1})"});
}

TEST(Schema, WritesOnlyDeclaredPropertiesAndInTheirOrder) {
  expect_only(R"({"properties": {"b": {}, "a": {}}})", {R"({"b":1,"a":2})"},
              {R"({"a":1,"b":2})", R"({"c":1})", "1"});
  expect_only(R"({"type": "object", "properties": {}})", {"{}"}, {R"({"c":1})"});
}

TEST(Schema, NumbersAreFiniteAndWellFormed) {
  expect_only(R"({"type": "number"})", {"9.9e307", "-0.0", "1E+05"},
              {"2e308", "1e999", "01", "1.", ".5", "+1", "-", repeat("9", 400)});
  expect_only(R"({"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1})", {"1e-300"},
              {"1e-400", "0.99999999999999999999", "0.0", "-0"});
}

TEST(Schema, WhiteSpaceIsBounded) {
  expect_only(R"({"type": "array"})", {"[ ]", "[\r\n" + repeat(" ", 64) + "1\n]"},
              {" []", "[] ", "[\n\n\n]", "[   ]", "[\n" + repeat(" ", 65) + "]", "[\n \n ]"});
}

TEST(Schema, NullableAddsNull) {
  expect_only(R"({"type": "string", "enum": ["a"], "nullable": true})", {"null", R"("a")"}, {R"("b")"});
}

TEST(Schema, ANullKeywordIsAbsent) {
  expect_only(R"({"type": "integer", "maximum": null})", {"7"}, {"null"});
}

TEST(Schema, PatternsKnowUnicodeCategories) {
  expect_only(R"({"pattern": "^\\p{Lu}\\P{L}$"})", {R"("É1")"}, {R"("é1")", R"("É世")"});
  expect_only(R"({"pattern": "^(\\p{Extended_Pictographic}|\\p{Emoji_Component})+$"})", {R"("🦙👍🏽")"},
              {R"("a")"});
}

TEST(Schema, LargeBoundsAreCheap) {
  expect_only(R"({"items": {"type": "string", "minLength": 2000000000}, "maxItems": 1e18})", {"[]"},
              {R"(["a"])"});
  expect_only(R"({"type": "array", "minItems": 1000000000})", {}, {"[1]"});
  expect_only("{\"enum\": [" + numbered("\"v{}\"", 20'000) + "]}", {R"("v19999")"}, {R"("v20000")"});
}

TEST(Schema, LongChainsOfReferencesTakeNoStack) {
  for (const char* link : {R"("{}": {{"$ref": "#/d/{}"}})", R"("{}": {{"items": {{"$ref": "#/d/{}"}}}})"}) {
    expect_only(R"({"$ref": "#/d/0", "d": {"4000": {"type": "array"},)" + numbered(link, 4000) + "}}",
                {"[[]]"}, {"1"});
  }
}

TEST(Refusal, NamesTheKeywordAndItsPath) {
  for (const auto& [keyword, rest] : std::initializer_list<std::pair<std::string, std::string>>{
           {"if", "{}"},
           {"contains", "{}"},
           {"dependentRequired", "{}"},
           {"unevaluatedProperties", "false"},
           {"uniqueItems", "true"},
           {"minProperties", "2"},
           {"multipleOf", "0.01"},
           {"multipleOf", "86400"},
           {"not", R"({"const": 1})"},
           {"oneOf", R"([{"type": "integer"}, {"type": "number"}])"},
           {"$ref", R"("other.json")"},
           {"pattern", R"x("(a)\\1")x"},
           {"pattern", R"x("(?<=a)b")x"},
           {"pattern", R"("\\bword")"},
       }) {
    expect_refused(ErrorKind::kUnsupported,
                   fmt::format(R"({{"properties": {{"a": {{"{}": {}}}}}}})", keyword, rest),
                   fmt::format("schema.properties.a: \"{}\"", keyword));
  }
  expect_refused(ErrorKind::kUnsupported, R"({"$ref": "#/$defs/A", "$defs": {"A": {"if": {}}}})",
                 "schema.$defs.A: \"if\"");
  expect_refused(ErrorKind::kUnsupported, R"({"items": {"$id": "other", "items": {"$ref": "#"}}})",
                 "\"$id\"");
}

TEST(Refusal, SaysWhatIsMalformed) {
  const auto expect = [](const char* schema, const char* message) {
    expect_refused(ErrorKind::kInvalidArgument, schema, message);
  };
  expect(R"({"type": "str"})",
         "schema.type must be null, boolean, integer, number, string, array or object, not \"str\"");
  expect(R"({"minLength": -1})", "schema.minLength must be a whole number, not -1");
  expect(R"({"items": "string"})", "schema.items must be a schema");
  expect(R"({"required": true})", "schema.required must be an array of names");
  expect(R"({"$ref": "#/$defs/Gone"})", "\"#/$defs/Gone\"");
  expect(R"({"anyOf": [{"$ref": "#"}, {"type": "null"}]})", "circle");
  expect(R"({"pattern": "(a"})", "never closed");
}

TEST(Refusal, OfASchemaThatNothingSatisfies) {
  for (const char* schema : {
           "false",
           R"({"enum": []})",
           R"({"type": "string", "const": 1})",
           R"({"type": "integer", "minimum": 0.1, "maximum": 0.9})",
           R"({"type": "integer", "minimum": 1, "maximum": 6, "multipleOf": 7})",
           R"({"type": "string", "pattern": "^(ab)+$", "minLength": 3, "maxLength": 3})",
           R"({"type": "array", "items": false, "minItems": 1})",
           R"({"type": "object", "required": ["a"], "additionalProperties": false})",
           R"({"type": "object", "required": ["a", "b"], "maxProperties": 1})",
           R"({"type": "object", "required": ["a"], "properties": {"a": {"$ref": "#"}}})",
       }) {
    expect_refused(ErrorKind::kInvalidArgument, schema, "schema is unsatisfiable");
  }
  expect_refused(ErrorKind::kInvalidArgument,
                 R"({"properties": {"name": {}}, "required": ["nmae"], "additionalProperties": false})",
                 "\"nmae\" is required");
}

TEST(Refusal, PastTheLimits) {
  const auto expect = [](const std::string& schema, const char* message) {
    expect_refused(ErrorKind::kLimitExceeded, schema, message);
  };
  const auto pattern = [](const std::string& text) { return R"({"pattern": ")" + text + "\"}"; };
  expect("{\"enum\": [" + numbered("{}", 50'000) + "]}", "50000 subschemas");
  expect(R"({"const": ")" + repeat("a", 1 << 20) + "\"}", "1048576 bytes");
  expect("{\"properties\": {" + numbered("\"{}\": true", 2001) + "}}", "2001 properties");
  expect("{\"allOf\": [" + numbered(R"({{"anyOf": [{{}}, {{}}]}})", 40) + "]}", "schema is too complex");
  expect(pattern(repeat("a", 20'000)), "20000 bytes");
  expect(pattern(repeat("(", 5000)), "100 groups");
  expect(pattern("(a?){5000}"), "optional parts");
  expect(pattern("((a{999}){999}){999}"), "steps");
}

}  // namespace
}  // namespace triga::test
