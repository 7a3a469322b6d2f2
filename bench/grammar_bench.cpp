// What constrained decoding costs with a real vocabulary: `grammar_bench FOLDER-OR-GGUF`.
// Each run compiles its schema anew and follows one answer, so nothing is warm. A token's time is that of
// allowed_tokens() and accept(), and is the least over the runs, which leaves out the machine's noise.
#include <algorithm>
#include <numeric>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/stopwatch.h"
#include "formats/gguf.h"
#include "text/grammar/grammar.h"
#include "text/tokenizer/tokenizer.h"

namespace triga {
namespace {

constexpr int kRuns = 5;

struct Case {
  std::string name;
  std::string schema;  // empty for free text up to a tag
  std::string answer;
};

std::vector<Case> cases() {
  const std::string words = "The keeper climbed the stairs each evening to light the lamp above the harbour";
  const std::string prose = words + ". Ships passed (slowly), 12 a night; 灯台 is the word in Japanese. ";
  const std::string long_prose = prose + prose + prose + prose;
  const std::string record = R"({
  "name": "Ada Lovelace",
  "age": 36,
  "height": 1.65,
  "role": "admin",
  "tags": ["mathematics", "engines"],
  "friends": [{"name": "Charles Babbage", "age": 79, "role": "guest"}]
})";
  std::string optional = R"("last": true)";
  for (int i = 200; i-- > 0;) optional.insert(0, fmt::format(R"("key_{}": {{"type": "string"}}, )", i));
  const auto quoted = [](const std::string& text) { return '"' + text + '"'; };
  return {
      {"any object", R"({"type": "object"})", record},
      {"recursive record", R"({"type": "object", "required": ["name", "age", "role"], "properties": {
         "name": {"type": "string", "maxLength": 40}, "age": {"type": "integer", "minimum": 0, "maximum": 150},
         "height": {"type": "number", "exclusiveMinimum": 0}, "role": {"enum": ["admin", "guest"]},
         "tags": {"type": "array", "items": {"type": "string"}, "maxItems": 5},
         "friends": {"type": "array", "items": {"$ref": "#"}}}})",
       record},
      {"200 optional", R"({"properties": {)" + optional + "}}",
       R"({"key_0": "a", "key_7": "b", "key_150": "c"})"},
      {"string", R"({"type": "string"})", quoted(long_prose)},
      {"maxLength 160", R"({"type": "string", "maxLength": 160})", quoted(prose)},
      {"maxLength 100000", R"({"type": "string", "minLength": 50, "maxLength": 100000})", quoted(long_prose)},
      {"pattern, maxLength", R"({"type": "string", "pattern": "^[\\w ]+$", "maxLength": 80})", quoted(words)},
      {"pattern of words", R"({"type": "string", "pattern": "^[A-Z][a-z]+( [a-z]+)*$", "maxLength": 80})",
       quoted(words)},
      {"pattern, Unicode", R"({"type": "string", "pattern": "^[\\p{L} ]+$", "maxLength": 80})",
       quoted(words)},
      {"formats",
       R"({"prefixItems": [{"format": "date-time"}, {"format": "uuid"}, {"format": "email"}, {"format": "uri"}]})",
       R"(["2024-02-29T12:30:00Z", "123e4567-e89b-12d3-a456-426614174000", "ada.lovelace@example.org", )"
       R"("https://www.example.org/notes/engine?page=2"])"},
      {"free text", "", long_prose + "\n</think>"},
  };
}

std::shared_ptr<const grammar::Grammar> compile(const Case& test,
                                                std::shared_ptr<const grammar::TokenTable> table) {
  grammar::Builder builder;
  const Json schema = parse_json(test.schema.empty() ? "null" : test.schema, test.name);
  const grammar::Rule root =
      schema.is_null() ? builder.text_through("</think>") : builder.json({schema, schema, test.name});
  return std::move(builder).finish(root, std::move(table));
}

void measure(const Case& test, const Tokenizer& tokenizer,
             const std::shared_ptr<const grammar::TokenTable>& table) {
  const std::vector<TokenId> ids = tokenizer.encode(test.answer, {.add_special_tokens = false});
  std::vector<double> seconds(ids.size(), 1e9);
  double compile_seconds = 1e9;
  for (int run = 0; run < kRuns; ++run) {
    Stopwatch watch;
    grammar::Matcher matcher(compile(test, table));
    compile_seconds = std::min(compile_seconds, watch.lap());
    for (size_t i = 0; i < ids.size(); ++i) {
      TRIGA_CHECK((matcher.allowed_tokens()[ids[i] / 64] >> (ids[i] % 64) & 1) != 0);
      matcher.accept(ids[i]);
      seconds[i] = std::min(seconds[i], watch.lap());
    }
    TRIGA_CHECK(matcher.may_end());
  }
  const double mean = std::accumulate(seconds.begin(), seconds.end(), 0.0) / static_cast<double>(ids.size());
  fmt::print("{:<20} {:>6} {:>11.2f} {:>8.1f} {:>9.1f}\n", test.name, ids.size(), compile_seconds * 1e3,
             mean * 1e6, std::ranges::max(seconds) * 1e6);
}

void run(const std::filesystem::path& path) {
  const Tokenizer tokenizer =
      path.extension() == ".gguf" ? Tokenizer::from_gguf(GgufFile::open(path)) : Tokenizer::from_folder(path);
  const Stopwatch watch;
  const auto table = grammar::make_token_table(tokenizer);
  fmt::print("{} tokens, arranged in {:.0f} ms\n", tokenizer.size(), watch.seconds() * 1e3);
  fmt::print("{:<20} {:>6} {:>11} {:>8} {:>9}\n", "case", "tokens", "compile ms", "mean us", "worst us");
  for (const Case& test : cases()) measure(test, tokenizer, table);
}

}  // namespace
}  // namespace triga

int main(int argc, char** argv) {
  if (argc != 2) {
    fmt::print(stderr, "usage: grammar_bench FOLDER-OR-GGUF\n");
    return 2;
  }
  try {
    triga::run(argv[1]);
  } catch (const triga::Error& error) {
    fmt::print(stderr, "error: {}\n", error.what());
    return 1;
  }
  return 0;
}
