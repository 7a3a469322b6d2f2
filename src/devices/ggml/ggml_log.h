// ggml's log, which would go to stderr.
#pragma once

#include <string>

namespace triga::bridge {

// From now on its lines are our debug messages.
void capture_ggml_log();

// The last error that it logged on this thread, as ": text" to end a message with, or "". It is then
// forgotten.
std::string take_ggml_error();

}  // namespace triga::bridge
