#include <exception>
#include <new>
#include <variant>

#include "cli/act_command.h"
#include "cli/arguments.h"
#include "cli/completion.h"
#include "cli/infer_command.h"
#include "cli/inspect_commands.h"
#include "cli/output.h"
#include "cli/profile_command.h"
#include "cli/run_command.h"
#include "cli/serve_command.h"
#include "cli/store_commands.h"
#include "cli/update_command.h"
#include "cli/verify_command.h"
#include "triga/triga.h"

namespace triga::cli {
namespace {

enum ExitStatus { kDone = 0, kFailed = 1, kWrongUsage = 2, kMismatch = 3 };

ExitStatus status_of(const PrintText& command, const CommonOptions&) {
  print(command.text);
  return kDone;
}

template <class AnyCommand>
ExitStatus status_of(const AnyCommand& command, const CommonOptions& options) {
  run(command, options);
  return kDone;
}

ExitStatus status_of(const VerifyCommand& command, const CommonOptions& options) {
  return verify_devices(command, options) ? kDone : kMismatch;
}

template <class... Commands>
bool is_one_of(const Command& command) {
  return (std::holds_alternative<Commands>(command) || ...);
}

ExitStatus run_program(int argc, const char* const* argv) {
  try {
    const Arguments arguments = parse_arguments(argc, argv);
    send_log_to_standard_error(arguments.common.log_level);
    if (triga_set_qairt_runtime_path(triga_str(arguments.common.qairt_lib.c_str())) != TRIGA_OK)
      throw UsageError(triga_last_error());
    if (!is_one_of<PrintText, UpdateCommand, CompletionCommand, CompleteCommand>(arguments.command)) {
      check_for_update(arguments.common);
    }
    return std::visit([&](const auto& command) { return status_of(command, arguments.common); },
                      arguments.command);
  } catch (const UsageError& error) {
    print_error(error.what());
    return kWrongUsage;
  } catch (const std::bad_alloc&) {
    print_error("out of memory");
  } catch (const std::exception& error) {
    print_error(error.what());
  } catch (...) {
    print_error("an exception of an unknown type was thrown. This is a bug in Triga.");
  }
  return kFailed;
}

}  // namespace
}  // namespace triga::cli

int main(int argc, char** argv) { return triga::cli::run_program(argc, argv); }
