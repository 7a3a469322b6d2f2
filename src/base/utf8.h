#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace triga {

constexpr char32_t kReplacementCharacter = 0xfffd;

struct Utf8Char {
  enum Status {
    kValid,
    kInvalid,
    kIncomplete,  // the text ends inside a sequence that more bytes could complete
  };
  Status status;
  char32_t code_point;  // U+FFFD unless valid
  size_t size;          // 1 to 4; for bad bytes, Unicode's "maximal subpart", which one U+FFFD replaces
};

// The first character of `text`, which is not empty.
Utf8Char decode_utf8(std::string_view text);

void append_utf8(std::string& text, char32_t code_point);

// The offset of the first byte that is not part of a valid character.
std::optional<size_t> find_invalid_utf8(std::string_view text);

// Bytes that are not UTF-8, as a path may have, become U+FFFD.
std::string replace_invalid_utf8(std::string_view text);

std::string_view without_bom(std::string_view text);

}  // namespace triga
