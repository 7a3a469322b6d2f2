// The answer goes to standard output, and all else to standard error.
#pragma once

#include <string_view>

#include "base/json.h"
#include "triga/log.h"

namespace triga::cli {

// To standard output, unbuffered. Throws if the write fails, so that a lost answer is never a success.
void print(std::string_view text);
void print_json(const Json& value);

// One line on standard error.
void print_note(std::string_view line);
void print_error(std::string_view message);

// To standard error, as it is.
void print_aside(std::string_view text);

// For a terminal: draws over the last line of standard error, which a note erases. Empty erases it too.
void set_status_line(std::string_view line);

void send_log_to_standard_error(LogLevel threshold);

}  // namespace triga::cli
