// What the tokenizer needs of Unicode's tables, from utf8proc.
#pragma once

#include <string>
#include <string_view>

namespace triga::tokenization {

// NFC, NFD, NFKC or NFKD of `text`, which is UTF-8, in O(n log n).
std::string to_normal_form(std::string_view text, bool composed, bool compatibility);

bool is_white_space(char32_t character);

// A letter, a mark, a digit or a connector such as "_".
bool is_word_character(char32_t character);

}  // namespace triga::tokenization
