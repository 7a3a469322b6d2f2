// From a regular expression to an automaton.
#pragma once

#include <string_view>

#include "text/grammar/automaton.h"

namespace triga::grammar {

// Which way to err where ECMAScript's and Python's expressions differ.
enum class Certainty {
  kSurely,  // texts that both match
  kMaybe,   // texts that either may match
};

// The texts in which the pattern is found: as in JSON Schema, it is not anchored unless it says so.
Automaton compile_regex(std::string_view pattern, Budget& budget, Certainty certainty = Certainty::kSurely);

}  // namespace triga::grammar
