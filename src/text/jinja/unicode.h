// Character classes and case, as Python's str has them.
#pragma once

#include <string>
#include <string_view>

#include "text/jinja/text.h"

namespace triga::jinja {

bool is_space(char32_t c);
bool is_line_break(char32_t c);
bool is_letter(char32_t c);
bool is_decimal(char32_t c);
bool is_other_number(char32_t c);  // such as ½ and Ⅳ
bool is_upper(char32_t c);
bool is_lower(char32_t c);
bool is_cased(char32_t c);
bool is_printable(char32_t c);

std::string_view without_leading_space(std::string_view text);
std::string_view without_trailing_space(std::string_view text);

// \xe9, \u4e16 or \U0001f999.
std::string python_escape(char32_t c);

enum class Case {
  kLower,
  kUpper,
  kCapitalized,  // the first character in title case, and the others in lower
  kTitle,        // each run of cased characters capitalized
};

Text change_case(const Text& text, Case wanted);

}  // namespace triga::jinja
