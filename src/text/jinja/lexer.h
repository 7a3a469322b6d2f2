// Cuts a template into tokens, dropping the white space that trim_blocks and lstrip_blocks drop.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace triga::jinja {

struct Token {
  enum class Kind : uint8_t {
    kText,
    kName,
    kSymbol,  // an operator, or one of {{ }} {% %} without its sign
    kString,  // with its quotes and escapes
    kInteger,
    kFloat,
    kEnd,
  };

  Kind kind;
  uint32_t line;
  std::string_view text;
};

// Every line ending becomes \n, and one at the very end goes.
std::string normalize_newlines(std::string_view source);

// `source` is valid UTF-8 with normalised newlines, and outlives the tokens, of which the last is kEnd.
// When this throws, `line` is where.
std::vector<Token> tokenize(std::string_view source, uint32_t& line);

// The value of a kString token.
std::string unescape(std::string_view literal);

}  // namespace triga::jinja
