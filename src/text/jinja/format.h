// Python's two kinds of format string.
#pragma once

#include "text/jinja/arguments.h"

namespace triga::jinja {

// pattern % values
Value format_with_percent(const Value& pattern, const Value& values);

// pattern.format(arguments)
Value format_with_braces(const Value& pattern, const Arguments& arguments);

}  // namespace triga::jinja
