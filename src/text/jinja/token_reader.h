// A parser's place among the tokens.
#pragma once

#include <span>
#include <string_view>

#include "text/jinja/lexer.h"

namespace triga::jinja {

class TokenReader {
 public:
  // `line` follows the token last taken, for errors.
  TokenReader(std::span<const Token> tokens, uint32_t& line) : rest_(tokens), line_(line) {}

  const Token& peek(size_t ahead = 0) const;
  const Token& next();
  uint32_t line() const { return line_; }

  // `word` is a name or a symbol.
  bool sees(std::string_view word, size_t ahead = 0) const;
  bool accept(std::string_view word);
  void expect(std::string_view word);
  std::string_view expect_name();
  [[noreturn]] void reject_token(std::string_view expected);

  // Held while parsing something that can contain itself.
  class Nesting {
   public:
    explicit Nesting(TokenReader& reader);
    ~Nesting() { --reader_.depth_; }
    Nesting(const Nesting&) = delete;
    Nesting& operator=(const Nesting&) = delete;

   private:
    TokenReader& reader_;
  };

 private:
  std::span<const Token> rest_;  // never loses its last token, which is kEnd
  uint32_t& line_;
  size_t depth_ = 0;
};

}  // namespace triga::jinja
