// Turns pieces back into text, one at a time and without allocating.
#pragma once

#include <string>
#include <string_view>

#include "text/tokenizer/vocabulary.h"

namespace triga::tokenization {

struct Decoder {
  // What is taken off the first token of a text.
  enum class Trim { kNothing, kOneSpace, kSpaceMarks };

  bool byte_level = false;     // pieces are in the byte-level alphabet
  bool byte_fallback = false;  // "<0x0A>" is one byte
  std::string space_mark;      // stands for a space, unless empty
  Trim trim = Trim::kNothing;

  // Appends whole characters to `out`. `held` carries an incomplete one from each call to the next.
  void append(std::string_view piece, TokenKind kind, bool is_first, std::string& held,
              std::string& out) const;
  static void finish(std::string& held, std::string& out);

  // As in the middle of a text, and whether or not they are whole characters.
  std::string bytes(std::string_view piece, TokenKind kind) const;

  // The most that one append() and a finish() can add.
  size_t max_bytes(const Vocabulary& vocabulary) const;
};

}  // namespace triga::tokenization
