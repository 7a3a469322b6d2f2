#pragma once

#include <cstdint>

#include "text/jinja/ast.h"

namespace triga::jinja {

// Runs a resolved program, under the caller's Budget. When this throws, `line` is where.
Text interpret(const Program& program, const Dict& variables, uint32_t& line);

}  // namespace triga::jinja
