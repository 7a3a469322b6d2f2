// ECMAScript's regular expressions, less backreferences, lookbehind, word boundaries and flags.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "text/grammar/char_set.h"
#include "text/grammar/grammar_limits.h"

namespace triga::grammar {

// Validators differ: Python's \d takes Arabic digits, and ECMAScript's does not.
struct CharClass {
  CharSet surely;  // what all of them match
  CharSet maybe;   // what any of them does
};

struct Regex {
  enum Kind { kClass, kSequence, kChoice, kRepeat, kStart, kEnd, kLookahead, kNegativeLookahead };

  Kind kind;
  std::vector<Regex> parts;
  CharClass characters;
  uint32_t least = 0;
  uint32_t most = 0;
};

// Throws kInvalidArgument, kUnsupported or kLimitExceeded.
Regex parse_regex(std::string_view pattern, Budget& budget);

}  // namespace triga::grammar
