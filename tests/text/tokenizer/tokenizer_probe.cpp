// Lets the Python tests drive one tokenizer: `tokenizer_probe FOLDER-OR-GGUF`. It prints a line of JSON that
// describes the tokenizer, then answers each line of its input with one more.
//   {"text": "…", "add_special_tokens": true, "literal": [[0, 4]]}  ->  the ids
//   {"ids": [1, 2], "keep_special": true}                           ->  the text
#include <iostream>

#include <nlohmann/json.hpp>

#include "base/json.h"
#include "formats/gguf.h"
#include "text/tokenizer/tokenizer.h"

namespace triga {
namespace {

Json answer(const Tokenizer& tokenizer, const Json& request) {
  if (request.contains("ids")) {
    return tokenizer.decode(request["ids"].get<std::vector<TokenId>>(), request.value("keep_special", true));
  }
  std::vector<ByteRange> literal;
  for (const Json& range : request.value("literal", Json::array())) literal.push_back({range[0], range[1]});
  return tokenizer.encode(
      request.at("text").get<std::string>(),
      {.add_special_tokens = request.value("add_special_tokens", true), .literal = literal});
}

void serve(const std::filesystem::path& path) {
  const Tokenizer tokenizer =
      path.extension() == ".gguf" ? Tokenizer::from_gguf(GgufFile::open(path)) : Tokenizer::from_folder(path);
  const auto print = [](const Json& value) { std::cout << dump_json(value) << '\n' << std::flush; };
  print({{"size", tokenizer.size()}, {"end_of_sequence_ids", tokenizer.end_of_sequence_ids()}});
  for (std::string line; std::getline(std::cin, line);)
    print(answer(tokenizer, parse_json(line, "a request")));
}

}  // namespace
}  // namespace triga

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  try {
    triga::serve(argv[1]);
  } catch (const triga::Error& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
  return 0;
}
