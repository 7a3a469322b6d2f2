// A string that remembers, for each byte, who wrote it.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "base/byte_range.h"
#include "base/utf8.h"
#include "text/jinja/budget.h"

namespace triga::jinja {

enum class Origin : char {
  kTemplate,  // the template, or a variable that is trusted as much
  kInput,
};

// Always valid UTF-8, of at most kMaxStringBytes. Positions are in bytes, and lie between characters.
class Text {
 public:
  Text() = default;
  explicit Text(std::string_view bytes, Origin origin = Origin::kTemplate) { append(bytes, origin); }

  std::string_view view() const { return bytes_; }
  size_t size() const { return bytes_.size(); }
  bool empty() const { return bytes_.empty(); }
  Origin origin(size_t at) const { return static_cast<Origin>(origins_[at]); }
  std::vector<ByteRange> input_ranges() const;

  Utf8Char char_at(size_t at) const;
  size_t previous(size_t at) const;      // where the character that ends at `at` begins
  size_t length() const;                 // in characters
  size_t offset_of(size_t index) const;  // where character `index` begins; size() when there is none

  Text slice(size_t begin, size_t end) const;

  // The argument is never this text itself.
  void append(std::string_view bytes, Origin origin = Origin::kTemplate);
  void append(const Text& other) { append(other, 0, other.size()); }
  void append(const Text& other, size_t begin, size_t end);
  void append_repeated(const Text& other, size_t count);

 private:
  using Bytes = std::basic_string<char, std::char_traits<char>, MeteredAllocator<char>>;

  void check_growth(size_t bytes, size_t count = 1) const;

  Bytes bytes_;
  Bytes origins_;  // [size()]
};

constexpr size_t kNowhere = std::string_view::npos;

size_t count_characters(std::string_view text);

// As std::string_view's find and rfind, but metered.
size_t find_first(std::string_view text, std::string_view needle, size_t from = 0);
size_t find_last(std::string_view text, std::string_view needle);

}  // namespace triga::jinja
