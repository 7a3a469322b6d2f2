#pragma once

#include <cstddef>
#include <optional>

namespace triga {

// The width of standard error, if that is a terminal on which a line can be drawn again.
std::optional<size_t> error_terminal_columns();

bool input_is_terminal();

// Whether more input has arrived already, or does within a moment, as the rest of a paste does.
bool input_is_waiting();

// While it lives, Ctrl-C sets a flag, and does not end the process.
class InterruptFlag {
 public:
  InterruptFlag();
  ~InterruptFlag();
  InterruptFlag(const InterruptFlag&) = delete;
  InterruptFlag& operator=(const InterruptFlag&) = delete;

  // Whether Ctrl-C was pressed since the last call.
  bool take();

 private:
  void (*previous_handler_)(int);
};

}  // namespace triga
