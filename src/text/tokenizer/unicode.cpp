#include "text/tokenizer/unicode.h"

#include <algorithm>
#include <array>
#include <tuple>
#include <vector>

#include <utf8proc.h>

#include "base/error.h"
#include "base/utf8.h"

namespace triga::tokenization {
namespace {

using Characters = std::vector<utf8proc_int32_t>;

Characters decompose(std::string_view text, bool compatibility) {
  const auto options =
      static_cast<utf8proc_option_t>(UTF8PROC_DECOMPOSE | (compatibility ? UTF8PROC_COMPAT : 0));
  Characters characters;
  characters.reserve(text.size());
  while (!text.empty()) {
    const Utf8Char next = decode_utf8(text);
    text.remove_prefix(next.size);
    std::array<utf8proc_int32_t, 18> parts;  // Unicode promises no longer expansion
    const auto count = utf8proc_decompose_char(next.code_point, parts.data(), parts.size(), options, nullptr);
    TRIGA_CHECK(count >= 0 && count <= std::ssize(parts));
    characters.insert(characters.end(), parts.begin(), parts.begin() + count);
  }
  return characters;
}

// utf8proc_decompose would do this too, but in quadratic time.
void sort_combining_marks(Characters& characters) {
  std::vector<std::tuple<int, size_t, utf8proc_int32_t>> run;  // combining class, position, character
  for (size_t at = 0; at <= characters.size(); ++at) {
    const int combining_class =
        at < characters.size() ? utf8proc_get_property(characters[at])->combining_class : 0;
    if (combining_class != 0) {
      run.emplace_back(combining_class, at, characters[at]);
      continue;
    }
    std::ranges::sort(run);
    for (size_t i = 0; i < run.size(); ++i) characters[at - run.size() + i] = std::get<2>(run[i]);
    run.clear();
  }
}

void compose(Characters& characters) {
  // This Hangul vowel composes with nothing, but some utf8proc releases swallow it after a syllable.
  constexpr utf8proc_int32_t kOYae = 0x11a7;
  constexpr auto kOptions = static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_STABLE);
  Characters composed;
  for (auto begin = characters.begin(); begin != characters.end();) {
    const auto end = std::find(begin + 1, characters.end(), kOYae);
    composed.insert(composed.end(), begin, begin + utf8proc_normalize_utf32(&*begin, end - begin, kOptions));
    begin = end;
  }
  characters = std::move(composed);
}

}  // namespace

std::string to_normal_form(std::string_view text, bool composed, bool compatibility) {
  Characters characters = decompose(text, compatibility);
  sort_combining_marks(characters);
  if (composed) compose(characters);
  std::string normal;
  for (const utf8proc_int32_t character : characters) append_utf8(normal, character);
  return normal;
}

bool is_white_space(char32_t character) {
  const utf8proc_category_t category = utf8proc_category(character);
  return (character >= '\t' && character <= '\r') || character == 0x85 ||
         (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP);
}

bool is_word_character(char32_t character) {
  const utf8proc_category_t category = utf8proc_category(character);
  const bool is_joiner = character == 0x200c || character == 0x200d;
  return (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NL) ||
         category == UTF8PROC_CATEGORY_PC || is_joiner;
}

}  // namespace triga::tokenization
