#include "text/jinja/token_reader.h"

#include <algorithm>

#include "text/jinja/errors.h"
#include "text/jinja/limits.h"

namespace triga::jinja {

const Token& TokenReader::peek(size_t ahead) const { return rest_[std::min(ahead, rest_.size() - 1)]; }

const Token& TokenReader::next() {
  const Token& token = peek();
  if (token.kind != Token::Kind::kEnd) rest_ = rest_.subspan(1);
  line_ = token.line;
  return token;
}

bool TokenReader::sees(std::string_view word, size_t ahead) const {
  const Token& token = peek(ahead);
  return (token.kind == Token::Kind::kName || token.kind == Token::Kind::kSymbol) && token.text == word;
}

bool TokenReader::accept(std::string_view word) {
  if (!sees(word)) return false;
  next();
  return true;
}

void TokenReader::expect(std::string_view word) {
  if (!accept(word)) reject_token(quote(word));
}

std::string_view TokenReader::expect_name() {
  if (peek().kind != Token::Kind::kName) reject_token("a name");
  return next().text;
}

void TokenReader::reject_token(std::string_view expected) {
  const Token& found = next();
  reject("expected {}, not {}", expected, found.kind == Token::Kind::kEnd ? "the end" : quote(found.text));
}

TokenReader::Nesting::Nesting(TokenReader& reader) : reader_(reader) {
  if (reader.depth_ == kMaxParseDepth) {
    fail(ErrorKind::kLimitExceeded, "blocks and brackets nest deeper than the limit of {} levels",
         kMaxParseDepth);
  }
  ++reader.depth_;
}

}  // namespace triga::jinja
