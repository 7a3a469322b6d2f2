// JSON Schema's "format", as regular expressions.
#pragma once

#include <string>
#include <string_view>

namespace triga::grammar {

// Matches the usual ways to write the format, and nothing that is invalid in it. Null for an unknown name.
const std::string* format_pattern(std::string_view format);

}  // namespace triga::grammar
