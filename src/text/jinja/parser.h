#pragma once

#include <cstdint>
#include <span>

#include "text/jinja/ast.h"
#include "text/jinja/lexer.h"

namespace triga::jinja {

// The program is yet to be resolved, and keeps no view of the tokens. When this throws, `line` is where.
Program parse(std::span<const Token> tokens, uint32_t& line);

}  // namespace triga::jinja
