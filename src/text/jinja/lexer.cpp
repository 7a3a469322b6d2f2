#include "text/jinja/lexer.h"

#include <algorithm>
#include <charconv>
#include <optional>

#include "text/jinja/errors.h"
#include "text/jinja/unicode.h"

namespace triga::jinja {
namespace {

constexpr std::string_view kDigits = "0123456789";

bool has_one_of(std::string_view text, size_t at, std::string_view choices) {
  return at < text.size() && choices.find(text[at]) != kNowhere;
}

// Where a run such as 1_000 that goes on from `at` ends.
size_t end_of_digits(std::string_view text, size_t at, std::string_view digits = kDigits) {
  while (has_one_of(text, at + (has_one_of(text, at, "_") ? 1 : 0), digits)) ++at;
  return at;
}

// Each of these gives the size of the token at the start of `text`, or 0.

size_t match_float(std::string_view text) {
  if (!has_one_of(text, 0, kDigits)) return 0;
  const size_t whole = end_of_digits(text, 0);
  size_t end = whole;
  if (has_one_of(text, end, ".") && has_one_of(text, end + 1, kDigits)) end = end_of_digits(text, end + 1);
  const size_t exponent = end + (has_one_of(text, end + 1, "+-") ? 2 : 1);
  if (has_one_of(text, end, "eE") && has_one_of(text, exponent, kDigits)) end = end_of_digits(text, exponent);
  return end > whole ? end : 0;
}

size_t match_integer(std::string_view text) {
  if (!text.starts_with('0')) return has_one_of(text, 0, kDigits) ? end_of_digits(text, 0) : 0;
  size_t end = 0;
  if (has_one_of(text, 1, "xX")) end = end_of_digits(text, 2, "0123456789abcdefABCDEF");
  if (has_one_of(text, 1, "oO")) end = end_of_digits(text, 2, "01234567");
  if (has_one_of(text, 1, "bB")) end = end_of_digits(text, 2, "01");
  return end > 2 ? end : end_of_digits(text, 0, "0");
}

size_t match_name(std::string_view text) {
  size_t end = 0;
  while (end < text.size()) {
    const auto [status, c, size] = decode_utf8(text.substr(end));
    if (c != '_' && !is_letter(c) && !(end > 0 && is_decimal(c))) break;
    end += size;
  }
  return end;
}

size_t match_string(std::string_view text) {
  if (!has_one_of(text, 0, "'\"")) return 0;
  for (size_t at = 1; at < text.size(); at += text[at] == '\\' ? 2 : 1) {
    if (text[at] == text[0]) return at + 1;
  }
  reject("the string {} is never closed", quote(text));
}

size_t match_symbol(std::string_view text) {
  for (const std::string_view pair : {"//", "**", "==", "!=", ">=", "<="}) {
    if (text.starts_with(pair)) return 2;
  }
  return has_one_of(text, 0, "+-/*%~[](){}><=.:|,;") ? 1 : 0;
}

// What follows `word`, if `tag` is the opening of a statement that starts with it.
std::optional<std::string_view> after_keyword(std::string_view tag, std::string_view word) {
  if (!tag.starts_with("{%")) return std::nullopt;
  tag = without_leading_space(tag.substr(has_one_of(tag, 2, "+-") ? 3 : 2));
  return tag.starts_with(word) ? std::optional(without_leading_space(tag.substr(word.size()))) : std::nullopt;
}

// What follows `closer` and the space that it swallows, if `text` starts with it, signed or not.
std::optional<std::string_view> after_closer(std::string_view text, std::string_view closer) {
  const bool is_statement = closer != "}}";
  if (text.starts_with('-') && text.substr(1).starts_with(closer))
    return without_leading_space(text.substr(3));
  if (is_statement && text.starts_with('+') && text.substr(1).starts_with(closer)) return text.substr(3);
  if (!text.starts_with(closer)) return std::nullopt;
  return text.substr(is_statement && has_one_of(text, 2, "\n") ? 3 : 2);
}

class Lexer {
 public:
  Lexer(std::string_view source, uint32_t& line) : source_(source), rest_(source), line_(line) {}

  std::vector<Token> run() {
    line_ = 1;
    while (true) {
      size_t opener = rest_.find('{');
      while (opener != kNowhere && !has_one_of(rest_, opener + 1, "{%#"))
        opener = rest_.find('{', opener + 1);
      if (opener == kNowhere) break;
      read_text_before_tag(opener);
      read_tag();
    }
    read(Token::Kind::kText, rest_.size());
    read(Token::Kind::kEnd, 0);
    return std::move(tokens_);
  }

 private:
  void skip_to(std::string_view rest) {
    line_ += std::ranges::count(rest_.substr(0, rest_.size() - rest.size()), '\n');
    rest_ = rest;
  }

  void read(Token::Kind kind, size_t size) {
    if (size > 0 || kind == Token::Kind::kEnd) tokens_.push_back({kind, line_, rest_.substr(0, size)});
    skip_to(rest_.substr(size));
  }

  bool follows(char c) const { return rest_.data() != source_.data() && *(rest_.data() - 1) == c; }

  void read_text_before_tag(size_t size) {
    const std::string_view tag = rest_.substr(size);
    std::string_view kept = rest_.substr(0, size);
    if (has_one_of(tag, 2, "-")) {
      kept = without_trailing_space(kept);
    } else if (!has_one_of(tag, 2, "+") && !tag.starts_with("{{")) {
      const size_t line_start = kept.rfind('\n') + 1;
      const bool starts_line = line_start > 0 || rest_.data() == source_.data() || follows('\n');
      if (starts_line && without_leading_space(kept.substr(line_start)).empty())
        kept = kept.substr(0, line_start);
    }
    read(Token::Kind::kText, kept.size());
    skip_to(tag);
  }

  void read_tag() {
    if (const auto raw = after_keyword(rest_, "raw");
        raw && (raw->starts_with("%}") || raw->starts_with("-%}"))) {
      skip_to(raw->starts_with('-') ? without_leading_space(raw->substr(3)) : raw->substr(2));
      return read_raw();
    }
    const std::string_view opener = rest_.substr(0, 2);
    skip_to(rest_.substr(has_one_of(rest_, 2, "+-") ? 3 : 2));
    if (opener == "{#") return skip_comment();
    tokens_.push_back({Token::Kind::kSymbol, line_, opener});
    read_code(opener == "{{" ? "}}" : "%}");
  }

  void read_raw() {
    for (size_t at = rest_.find("{%"); at != kNowhere; at = rest_.find("{%", at + 1)) {
      const auto tail = after_keyword(rest_.substr(at), "endraw");
      if (const auto rest = tail ? after_closer(*tail, "%}") : std::nullopt) {
        read_text_before_tag(at);
        return skip_to(*rest);
      }
    }
    reject("a raw block is never closed");
  }

  void skip_comment() {
    size_t end = rest_.find("#}");
    if (end == kNowhere) reject("a comment is never closed");
    if (end > 0 && has_one_of(rest_, end - 1, "+-")) --end;
    skip_to(*after_closer(rest_.substr(end), "#}"));
  }

  // The parser matches brackets. They are counted here because }} inside a dict closes no tag.
  void read_code(std::string_view closer) {
    ptrdiff_t open_brackets = 0;
    for (skip_to(without_leading_space(rest_)); !rest_.empty(); skip_to(without_leading_space(rest_))) {
      if (const auto rest = open_brackets <= 0 ? after_closer(rest_, closer) : std::nullopt) {
        tokens_.push_back({Token::Kind::kSymbol, line_, closer});
        return skip_to(*rest);
      }
      if (has_one_of(rest_, 0, "([{")) ++open_brackets;
      if (has_one_of(rest_, 0, ")]}")) --open_brackets;
      read_code_token();
    }
  }

  void read_code_token() {
    // In rows.0.1 the numbers are subscripts.
    if (const size_t size = follows('.') ? 0 : match_float(rest_)) return read(Token::Kind::kFloat, size);
    if (const size_t size = match_integer(rest_)) return read(Token::Kind::kInteger, size);
    if (const size_t size = match_name(rest_)) return read(Token::Kind::kName, size);
    if (const size_t size = match_string(rest_)) return read(Token::Kind::kString, size);
    if (const size_t size = match_symbol(rest_)) return read(Token::Kind::kSymbol, size);
    reject("unexpected character {}", quote(rest_.substr(0, decode_utf8(rest_).size)));
  }

  std::string_view source_;
  std::string_view rest_;
  uint32_t& line_;
  std::vector<Token> tokens_;
};

// Reads from `least` to `most` digits.
char32_t take_code_point(std::string_view& text, int base, size_t least, size_t most) {
  const std::string_view digits = text.substr(0, most);
  uint32_t value = 0;
  const size_t size =
      std::from_chars(digits.data(), digits.data() + digits.size(), value, base).ptr - digits.data();
  if (size < least || value > 0x10ffff) reject("a string has the bad escape {}", quote(digits));
  if (value >= 0xd800 && value <= 0xdfff) unsupported("surrogates in strings");
  text.remove_prefix(size);
  return value;
}

// `text` follows a backslash.
void take_escape(std::string_view& text, std::string& out) {
  constexpr std::string_view kLetters = "\\'\"abfnrtv";
  constexpr std::string_view kMeanings = "\\'\"\a\b\f\n\r\t\v";
  if (has_one_of(text, 0, "01234567")) return append_utf8(out, take_code_point(text, 8, 1, 3));
  const char letter = text[0];
  const auto [status, c, size] = decode_utf8(text);
  text.remove_prefix(size);
  if (const size_t known = kLetters.find(letter); known != kNowhere) {
    out += kMeanings[known];
  } else if (const size_t width = std::string_view("xuU").find(letter); width != kNowhere) {
    append_utf8(out, take_code_point(text, 16, size_t{2} << width, size_t{2} << width));
  } else if (letter == 'N') {
    unsupported("\\N{name} in strings");
  } else if (letter != '\n') {
    out += c < 0x80 ? std::string{'\\', letter} : python_escape(c);
  }
}

}  // namespace

std::string normalize_newlines(std::string_view source) {
  std::string normal;
  for (size_t at = 0; at < source.size(); ++at) {
    if (!source.substr(at).starts_with("\r\n")) normal += source[at] == '\r' ? '\n' : source[at];
  }
  if (normal.ends_with('\n')) normal.pop_back();
  return normal;
}

std::vector<Token> tokenize(std::string_view source, uint32_t& line) { return Lexer(source, line).run(); }

std::string unescape(std::string_view literal) {
  std::string_view rest = literal.substr(1, literal.size() - 2);
  std::string value;
  for (size_t mark = 0; (mark = rest.find('\\')) != kNowhere;) {
    value += rest.substr(0, mark);
    rest.remove_prefix(mark + 1);
    take_escape(rest, value);
  }
  return value.append(rest);
}

}  // namespace triga::jinja
