#pragma once

#include <cstddef>
#include <optional>

namespace triga {

// The width of standard error, if that is a terminal on which a line can be drawn again.
std::optional<size_t> error_terminal_columns();

}  // namespace triga
