#include "platform/terminal_size.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "platform/files.h"

namespace triga {

std::optional<size_t> error_terminal_columns() {
  constexpr size_t kUsualColumns = 80;  // a serial console does not know its size
  winsize size{};
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0 || get_env("TERM") == "dumb") return std::nullopt;
  return size.ws_col > 0 ? size.ws_col : kUsualColumns;
}

}  // namespace triga
