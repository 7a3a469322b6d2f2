#include "text/jinja/unicode.h"

#include <array>

#include <fmt/core.h>
#include <utf8proc.h>

namespace triga::jinja {
namespace {

constexpr char32_t kDottedCapitalI = 0x130;
constexpr char32_t kCapitalSigma = 0x3a3;

utf8proc_category_t category(char32_t c) { return utf8proc_category(static_cast<utf8proc_int32_t>(c)); }

char32_t simple_lower(char32_t c) { return utf8proc_tolower(static_cast<utf8proc_int32_t>(c)); }
char32_t simple_upper(char32_t c) { return utf8proc_toupper(static_cast<utf8proc_int32_t>(c)); }
char32_t simple_title(char32_t c) { return utf8proc_totitle(static_cast<utf8proc_int32_t>(c)); }

// Marks and word-internal punctuation, which the rule for a final sigma looks past.
bool is_case_ignorable(char32_t c) {
  const utf8proc_category_t kind = category(c);
  return kind == UTF8PROC_CATEGORY_MN || kind == UTF8PROC_CATEGORY_ME || kind == UTF8PROC_CATEGORY_CF ||
         kind == UTF8PROC_CATEGORY_LM || kind == UTF8PROC_CATEGORY_SK ||
         std::u32string_view(U"'.:·‘’").find(c) != kNowhere;
}

bool ends_word(const Text& text, ByteRange sigma) {
  char32_t before = 0;
  for (size_t at = sigma.begin; at > 0;) {
    at = text.previous(at);
    before = text.char_at(at).code_point;
    if (!is_case_ignorable(before)) break;
  }
  if (!is_cased(before)) return false;
  for (size_t at = sigma.end; at < text.size();) {
    const Utf8Char after = text.char_at(at);
    if (!is_case_ignorable(after.code_point)) return !is_cased(after.code_point);
    at += after.size;
  }
  return true;
}

std::string lowered(char32_t c, const Text& text, ByteRange where) {
  if (c == kDottedCapitalI) return "i\u0307";
  if (c == kCapitalSigma && ends_word(text, where)) return "ς";
  std::string bytes;
  append_utf8(bytes, simple_lower(c));
  return bytes;
}

// utf8proc maps one character to one. Those that become several (ß, ﬁ, ǰ) are those whose case folding does.
std::string raised(char32_t c, bool title) {
  std::array<utf8proc_int32_t, 4> folded{};
  const utf8proc_ssize_t count = utf8proc_decompose_char(static_cast<utf8proc_int32_t>(c), folded.data(),
                                                         folded.size(), UTF8PROC_CASEFOLD, nullptr);
  const bool has_title_form = category(simple_title(c)) == UTF8PROC_CATEGORY_LT;
  std::string bytes;
  if (count < 2 || is_upper(c) || (title && has_title_form)) {
    append_utf8(bytes, title ? simple_title(c) : simple_upper(c));
    return bytes;
  }
  bool raise = true;
  for (utf8proc_ssize_t i = 0; i < count; ++i) {
    const auto part = static_cast<char32_t>(folded.at(i));
    append_utf8(bytes, raise ? simple_upper(part) : part);
    if (title && is_cased(part)) raise = false;
  }
  return bytes;
}

}  // namespace

bool is_space(char32_t c) {
  return is_line_break(c) || c == '\t' || c == 0x1f || category(c) == UTF8PROC_CATEGORY_ZS;
}

bool is_line_break(char32_t c) {
  return (c >= '\n' && c <= '\r') || (c >= 0x1c && c <= 0x1e) || c == 0x85 || c == 0x2028 || c == 0x2029;
}

bool is_letter(char32_t c) {
  return category(c) >= UTF8PROC_CATEGORY_LU && category(c) <= UTF8PROC_CATEGORY_LO;
}
bool is_decimal(char32_t c) { return category(c) == UTF8PROC_CATEGORY_ND; }

bool is_other_number(char32_t c) {
  return category(c) == UTF8PROC_CATEGORY_NL || category(c) == UTF8PROC_CATEGORY_NO;
}

bool is_upper(char32_t c) {
  return category(c) == UTF8PROC_CATEGORY_LU || (category(c) != UTF8PROC_CATEGORY_LT && simple_lower(c) != c);
}

bool is_lower(char32_t c) {
  return category(c) == UTF8PROC_CATEGORY_LL || (category(c) != UTF8PROC_CATEGORY_LT && simple_upper(c) != c);
}

bool is_cased(char32_t c) { return is_lower(c) || is_upper(c) || category(c) == UTF8PROC_CATEGORY_LT; }

bool is_printable(char32_t c) {
  return c == ' ' || (category(c) != UTF8PROC_CATEGORY_CN && category(c) < UTF8PROC_CATEGORY_ZS);
}

std::string_view without_leading_space(std::string_view text) {
  while (!text.empty()) {
    spend();
    const Utf8Char first = decode_utf8(text);
    if (!is_space(first.code_point)) break;
    text.remove_prefix(first.size);
  }
  return text;
}

std::string_view without_trailing_space(std::string_view text) {
  while (!text.empty()) {
    spend();
    size_t last = text.size() - 1;
    while (decode_utf8(text.substr(last)).status != Utf8Char::kValid) --last;
    if (!is_space(decode_utf8(text.substr(last)).code_point)) break;
    text = text.substr(0, last);
  }
  return text;
}

std::string python_escape(char32_t c) {
  const auto number = static_cast<uint32_t>(c);
  if (c <= 0xff) return fmt::format("\\x{:02x}", number);
  return c <= 0xffff ? fmt::format("\\u{:04x}", number) : fmt::format("\\U{:08x}", number);
}

Text change_case(const Text& text, Case wanted) {
  Text changed;
  bool in_word = false;
  for (size_t at = 0; at < text.size();) {
    const auto [status, c, size] = text.char_at(at);
    spend(2);  // for the look-ups in Unicode's tables
    const bool title = (wanted == Case::kCapitalized && at == 0) || (wanted == Case::kTitle && !in_word);
    const bool raise = title || wanted == Case::kUpper;
    changed.append(raise ? raised(c, title) : lowered(c, text, {at, at + size}), text.origin(at));
    in_word = is_cased(c);
    at += size;
  }
  return changed;
}

}  // namespace triga::jinja
