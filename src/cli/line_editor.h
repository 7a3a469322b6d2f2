#pragma once

#include <memory>
#include <optional>
#include <string>

namespace triga::cli {

// Reads lines from the terminal, with editing and history. It draws on standard error.
class LineEditor {
 public:
  LineEditor();
  ~LineEditor();

  // UTF-8, without its newline. Empty at the end of input, and when a signal interrupts.
  std::optional<std::string> read(const std::string& prompt);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace triga::cli
