// Sets of Unicode characters.
#pragma once

#include <initializer_list>
#include <optional>
#include <string_view>
#include <vector>

namespace triga::grammar {

constexpr char32_t kLastCharacter = 0x10ffff;
constexpr char32_t kFirstSurrogate = 0xd800;
constexpr char32_t kFirstLowSurrogate = 0xdc00;
constexpr char32_t kLastSurrogate = 0xdfff;

struct CharRange {
  char32_t first;
  char32_t last;
};

class CharSet {
 public:
  CharSet() = default;
  CharSet(std::initializer_list<CharRange> ranges) : CharSet(std::vector(ranges)) {}
  explicit CharSet(std::vector<CharRange> ranges);

  // Sorted, and no two touch.
  const std::vector<CharRange>& ranges() const { return ranges_; }
  bool contains(char32_t character) const;

  CharSet operator|(const CharSet& other) const;
  CharSet operator~() const;

 private:
  std::vector<CharRange> ranges_;
};

// What ECMAScript, Python or Rust takes for white space.
CharSet any_white_space();

// A general category, such as "Lu", or a group of them, such as "L".
std::optional<CharSet> unicode_category(std::string_view name);

size_t characters_in(std::string_view utf8);

// The character that the two halves of a UTF-16 pair stand for.
constexpr char32_t join_surrogates(char32_t high, char32_t low) {
  return 0x10000 + ((high - kFirstSurrogate) << 10) + (low - kFirstLowSurrogate);
}

// 0 to 15, or -1 for a character that is no hexadecimal digit.
constexpr int hex_value(char32_t digit) {
  if (digit >= '0' && digit <= '9') return static_cast<int>(digit - '0');
  const char32_t lower = digit | 0x20;
  return lower >= 'a' && lower <= 'f' ? static_cast<int>(lower - 'a' + 10) : -1;
}

}  // namespace triga::grammar
