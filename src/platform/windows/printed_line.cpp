#include "platform/printed_line.h"

namespace triga {

// A DLL may have a C library of its own, whose output we cannot hold back.
void drop_printed_line(std::string_view, const std::function<void()>& action) { action(); }

}  // namespace triga
