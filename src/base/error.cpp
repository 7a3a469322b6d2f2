#include "base/error.h"

#include <cstdio>
#include <cstdlib>
#include <new>

#include "base/utf8.h"

namespace triga {

void throw_error(ErrorKind kind, fmt::string_view format, fmt::format_args args) {
  throw Error(kind, fmt::vformat(format, args));
}

void abort_on_broken_invariant(const char* condition, const char* file, int line) {
  std::fprintf(stderr, "%s:%d: this is a bug in Triga: expected %s\n", file, line, condition);
  std::abort();
}

ErrorKind kind_of(const std::exception& failure) {
  if (const auto* ours = dynamic_cast<const Error*>(&failure)) return ours->kind();
  return dynamic_cast<const std::bad_alloc*>(&failure) != nullptr ? ErrorKind::kOutOfMemory
                                                                  : ErrorKind::kInternal;
}

std::string quote(std::string_view untrusted) {
  constexpr size_t kMaxBytes = 120;
  std::string quoted = "\"";
  while (!untrusted.empty() && quoted.size() < kMaxBytes) {
    const Utf8Char next = decode_utf8(untrusted);
    const bool control = next.code_point < 0x20 || (next.code_point >= 0x7f && next.code_point < 0xa0);
    for (const char byte : untrusted.substr(0, next.size)) {
      if (next.status == Utf8Char::kValid && !control) {
        quoted += byte;
      } else {
        quoted += fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
      }
    }
    untrusted.remove_prefix(next.size);
  }
  return quoted + (untrusted.empty() ? "\"" : "...\"");
}

}  // namespace triga
