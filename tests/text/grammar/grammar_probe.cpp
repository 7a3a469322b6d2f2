// Lets the Python tests drive grammars. It answers each line of its input with one more.
//   {"schema": "{…}", "walks": 20, "texts": ["…"]}  ->  {"walks": ["…"], "accepted": [true]}, or {"error":
//   "…"}
// The walks are those that finished.
#include <iostream>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/utf8.h"
#include "text/grammar/walk.h"

namespace triga::test {
namespace {

Json answer(const Json& request) {
  const GrammarPtr grammar = grammar_of(request.at("schema").get<std::string>());
  std::mt19937 random(1);
  Json walks = Json::array();
  for (int i = 0; i < request.value("walks", 0); ++i) {
    const Walk walk = random_walk(grammar, random);
    if (!walk.is_finished) continue;
    TRIGA_CHECK(!find_invalid_utf8(text_of(walk.ids)));
    walks.push_back(text_of(walk.ids));
  }
  Json accepted = Json::array();
  for (const Json& text : request.value("texts", Json::array())) {
    accepted.push_back(accepts(grammar, text.get<std::string>()));
  }
  return {{"walks", walks}, {"accepted", accepted}};
}

}  // namespace
}  // namespace triga::test

int main() {
  for (std::string line; std::getline(std::cin, line);) {
    triga::Json reply;
    try {
      reply = triga::test::answer(triga::parse_json(line, "a request"));
    } catch (const triga::Error& error) {
      reply["error"] = error.what();
    }
    std::cout << triga::dump_json(reply) << '\n' << std::flush;
  }
}
