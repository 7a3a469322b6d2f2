#include "base/utf8.h"

namespace triga {

Utf8Char decode_utf8(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return {Utf8Char::kValid, lead, 1};
  if (lead < 0xc2 || lead > 0xf4) return {Utf8Char::kInvalid, kReplacementCharacter, 1};

  const size_t size = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  // The second byte's range rules out overlong forms, surrogates and values past U+10FFFF.
  unsigned low = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
  unsigned high = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
  char32_t code_point = lead & (0x7fU >> size);
  for (size_t i = 1; i < size; ++i) {
    if (i == text.size()) return {Utf8Char::kIncomplete, kReplacementCharacter, i};
    const auto byte = static_cast<unsigned char>(text[i]);
    if (byte < low || byte > high) return {Utf8Char::kInvalid, kReplacementCharacter, i};
    code_point = code_point << 6 | (byte & 0x3fU);
    low = 0x80;
    high = 0xbf;
  }
  return {Utf8Char::kValid, code_point, size};
}

void append_utf8(std::string& text, char32_t code_point) {
  if (code_point < 0x80) {
    text += static_cast<char>(code_point);
    return;
  }
  const int trailing = code_point < 0x800 ? 1 : code_point < 0x10000 ? 2 : 3;
  text += static_cast<char>((0xff80U >> trailing) | (code_point >> (6 * trailing)));
  for (int i = trailing - 1; i >= 0; --i)
    text += static_cast<char>(0x80U | ((code_point >> (6 * i)) & 0x3fU));
}

std::optional<size_t> find_invalid_utf8(std::string_view text) {
  for (size_t at = 0; at < text.size();) {
    const Utf8Char next = decode_utf8(text.substr(at));
    if (next.status != Utf8Char::kValid) return at;
    at += next.size;
  }
  return std::nullopt;
}

std::string replace_invalid_utf8(std::string_view text) {
  std::string valid;
  while (!text.empty()) {
    const Utf8Char next = decode_utf8(text);
    append_utf8(valid, next.code_point);
    text.remove_prefix(next.size);
  }
  return valid;
}

std::string_view without_bom(std::string_view text) {
  constexpr std::string_view kBom = "\xef\xbb\xbf";
  return text.starts_with(kBom) ? text.substr(kBom.size()) : text;
}

}  // namespace triga
