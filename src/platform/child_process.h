// A program that this process starts and talks to, and the child's side of that talk. They exchange lines
// over a channel of their own, since libraries in the child may write anything to its standard output and
// error.
#pragma once

#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace triga {

// The child inherits the environment and nothing else: no descriptor, signal mask or ignored signal. It has a
// process group of its own, so Ctrl-C reaches only the parent. Use it on the thread that made it.
class ChildProcess {
 public:
  struct Exit {
    int status = 0;  // -1 if the program that we are part of lets the system discard it
    int signal = 0;  // that ended it, or 0

    // These come from a person or the system, and not from a fault of its own.
    bool was_killed() const;
    bool was_asked_to_stop() const;
    std::string describe() const;  // such as "SIGABRT" or "exit status 1"
  };

  // `input` is all that the child will be told. Throws kNotFound or kIo.
  ChildProcess(const std::filesystem::path& program, std::span<const std::string> arguments,
               std::string input);
  // Kills it, and whatever it started.
  ~ChildProcess();
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;

  // Its next line. Empty if none came within `seconds`, or if it has ended and left no more. A line of more
  // than kMaxLineBytes comes in pieces.
  std::optional<std::string> read_line(double seconds);
  static constexpr size_t kMaxLineBytes = size_t{32} << 20;

  // Set once read_line has seen it end.
  const std::optional<Exit>& exit() const;
  // The last few thousand bytes of its standard output and error.
  const std::string& output_tail() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// In a program that a ChildProcess started.
class ParentProcess {
 public:
  static bool exists();

  // From now on this process dies with its parent, and leaves no core dump.
  ParentProcess();

  std::string read_input() const;
  // `line` holds no newline. Safe on any thread. If the parent is gone, this process ends.
  void write_line(std::string line);

 private:
  std::mutex mutex_;
};

}  // namespace triga
