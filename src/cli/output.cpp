#include "cli/output.h"

#include <cstdio>
#include <mutex>
#include <string>

#include "platform/files.h"

namespace triga::cli {
namespace {

// Allocates nothing, as it has to report that memory ran out. A failed write has nowhere to be reported.
void write_to_standard_error(std::string_view label, std::string_view text, bool is_status) {
  static std::mutex mutex;
  static bool shows_status = false;
  const std::lock_guard lock(mutex);
  std::fprintf(stderr, "%s%.*s%.*s%s", shows_status ? "\r\x1b[K" : "", static_cast<int>(label.size()),
               label.data(), static_cast<int>(text.size()), text.data(), is_status ? "" : "\n");
  shows_status = is_status && !text.empty();
}

std::string_view label_of(LogLevel level) {
  switch (level) {
    case LogLevel::kDebug: return "debug: ";
    case LogLevel::kWarning: return "warning: ";
    case LogLevel::kError: return "error: ";
    default: return "";
  }
}

}  // namespace

void print(std::string_view text) {
  if (text.empty()) return;
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    fail_on_file("write to", "standard output");
  }
}

void print_json(const Json& value) { print(dump_json(value) + '\n'); }

void print_note(std::string_view line) { write_to_standard_error("", line, /*is_status=*/false); }

void print_error(std::string_view message) {
  write_to_standard_error(label_of(LogLevel::kError), message, /*is_status=*/false);
}

void print_aside(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }

void set_status_line(std::string_view line) { write_to_standard_error("", line, /*is_status=*/true); }

void send_log_to_standard_error(LogLevel threshold) {
  const auto sink = [](LogLevel level, std::string_view message) {
    write_to_standard_error(label_of(level), message, /*is_status=*/false);
  };
  set_log_sink(sink, threshold);
}

}  // namespace triga::cli
