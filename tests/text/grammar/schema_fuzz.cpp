// An input is a JSON Schema, or else a pattern. Whatever is not refused must have no dead end, must give
// JSON, and must have masks that agree with accept(). `fuzz_seeds.py` writes inputs to start from.
#include <cstdint>
#include <string>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/utf8.h"
#include "text/grammar/walk.h"

namespace triga::test {
namespace {

constexpr std::string_view kMarker = "</p>";
constexpr size_t kMostTokens = 200;

void fuzz(std::string_view input) {
  const std::string schema =
      input.starts_with('{')
          ? std::string(input)
          : dump_json({{"type", "string"}, {"pattern", input}, {"minLength", input.size() % 5}});
  std::mt19937 random(input.size());
  const GrammarPtr grammar = grammar_of(schema);
  const Walk walk = random_walk(grammar, random, kMostTokens);
  if (walk.is_finished) TRIGA_CHECK(Json::accept(text_of(walk.ids)) && accepts(grammar, text_of(walk.ids)));
  if (input.size() % 16 == 0) {  // slow
    TRIGA_CHECK(!find_wrong_bit(grammar, std::span(walk.ids).first(random() % 8 % walk.ids.size())));
  }

  const Walk bare = random_walk(bare_grammar_of(schema, kMarker), random, kMostTokens);
  const std::string text = text_of(bare.ids);
  if (bare.is_finished)
    TRIGA_CHECK(!find_invalid_utf8(text) && text.find(kMarker) == text.size() - kMarker.size());
}

}  // namespace
}  // namespace triga::test

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    triga::test::fuzz({reinterpret_cast<const char*>(data), size});
  } catch (const triga::Error&) {
    return 0;  // a refusal is a right answer
  }
  return 0;
}
