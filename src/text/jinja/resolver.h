// Binds each name in a program to a slot, a filter or a test.
//
// Jinja decides scope before it runs. A loop's body, a macro and a block each have their own copy of any
// variable that they assign, which starts with the outer value; `if` has no scope of its own.
#pragma once

#include <cstdint>

#include "text/jinja/ast.h"

namespace triga::jinja {

// When this throws, `line` is where.
void resolve(Program& program, uint32_t& line);

}  // namespace triga::jinja
