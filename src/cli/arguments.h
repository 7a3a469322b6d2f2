// The command line, parsed into plain structs: one for each command.
#pragma once

#include <stdexcept>
#include <string>
#include <variant>

#include "triga/log.h"

namespace triga::cli {

// What every command takes.
struct CommonOptions {
  bool json = false;
  bool verbose = false;
  bool skip_update = false;
  LogLevel log_level = LogLevel::kInfo;
};

// --help or --version.
struct PrintText {
  std::string text;
};

struct PullCommand {
  std::string name;
  std::string local_path;  // empty for the Hugging Face hub
};

struct ListCommand {};

struct RemoveCommand {
  std::string name;
};

using Command = std::variant<PrintText, PullCommand, ListCommand, RemoveCommand>;

struct Arguments {
  CommonOptions common;
  Command command;
};

// Ends the program with status 2.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

Arguments parse_arguments(int argc, const char* const* argv);

}  // namespace triga::cli
