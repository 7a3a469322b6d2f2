#pragma once

#include <functional>
#include <string_view>

namespace triga {

// For a library that prints as it loads. What any thread writes to standard output during `action` is held
// back until its end, and lines with `marker` are then left out.
void drop_printed_line(std::string_view marker, const std::function<void()>& action);

}  // namespace triga
