#include "platform/printed_line.h"

#include <cstdio>
#include <cstdlib>
#include <memory>

#include <fcntl.h>
#include <unistd.h>

#include "base/scope_exit.h"

namespace triga {
namespace {

void print_lines_without(std::string_view marker, std::FILE* held) {
  if (std::fseek(held, 0, SEEK_SET) != 0) return;
  char* line = nullptr;
  size_t room = 0;
  for (ssize_t size = 0; (size = getline(&line, &room, held)) > 0;) {
    const std::string_view text(line, static_cast<size_t>(size));
    if (text.find(marker) == text.npos) std::fwrite(text.data(), 1, text.size(), stdout);
  }
  std::free(line);
  std::fflush(stdout);
}

}  // namespace

void drop_printed_line(std::string_view marker, const std::function<void()>& action) {
  const int output = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  if (output < 0) return action();
  const ScopeExit close_copy([&] { close(output); });
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> held(std::tmpfile(), std::fclose);

  std::fflush(stdout);
  dup2(held ? fileno(held.get()) : STDERR_FILENO, STDOUT_FILENO);
  const ScopeExit restore([&] {
    std::fflush(stdout);
    dup2(output, STDOUT_FILENO);
    if (held) print_lines_without(marker, held.get());
  });
  action();
}

}  // namespace triga
