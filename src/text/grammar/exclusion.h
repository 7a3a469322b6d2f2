// A grammar cannot say "not". So oneOf and "not" hold only where we can prove that what we write fails the
// rivals.
#pragma once

#include <string_view>
#include <vector>

#include "text/grammar/shapes.h"

namespace triga::grammar {

// Returns the optional properties that must be written for the proof to hold, such as a tag that has a
// default. Throws kUnsupported if there is no proof.
std::vector<std::string_view> exclude_rivals(const Shape& shape, Shapes& shapes);

}  // namespace triga::grammar
