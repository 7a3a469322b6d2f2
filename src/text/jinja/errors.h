// Failures inside a template. Template adds its name and the line to each on the way out.
#pragma once

#include <string_view>

#include "base/error.h"

namespace triga::jinja {

// Where Jinja raises an exception.
template <class... Args>
[[noreturn]] void reject(fmt::format_string<Args...> format, Args&&... args) {
  throw_error(ErrorKind::kInvalidArgument, format, fmt::make_format_args(args...));
}

// Where Jinja would go on.
[[noreturn]] inline void unsupported(std::string_view feature) {
  fail(ErrorKind::kUnsupported, "Triga's Jinja does not support {}", feature);
}

}  // namespace triga::jinja
