#include "capi/arguments.h"

#include <algorithm>
#include <cstdint>

#include "base/error.h"
#include "base/utf8.h"

namespace triga::capi {

void check_not_null(const void* pointer, std::string_view what) {
  if (pointer == nullptr) fail(ErrorKind::kInvalidArgument, "{} is a null pointer", what);
}

void check_array(const void* first, size_t count, size_t item_bytes, std::string_view what) {
  if (first == nullptr && count != 0)
    fail(ErrorKind::kInvalidArgument, "{} is a null pointer, with a length of {}", what, count);
  if (count > PTRDIFF_MAX / item_bytes)  // as a negative one is
    fail(ErrorKind::kInvalidArgument, "{} has a length of {}, which no memory holds", what, count);
}

void check_struct_size(size_t given, std::span<const size_t> earlier, size_t ours, std::string_view what) {
  if (given == ours || std::ranges::count(earlier, given) != 0) return;
  fail(ErrorKind::kInvalidArgument, "the struct_size of {} is {}, not {}. Set it to the struct's sizeof{}.",
       what, given, ours, given > ours ? ", and use a library as new as your triga.h" : "");
}

std::string_view view_text(triga_string string, std::string_view what) {
  const std::span<const char> bytes = read_array(string.data, string.size, what);
  const std::string_view text(bytes.data(), bytes.size());
  if (const auto offset = find_invalid_utf8(text))
    fail(ErrorKind::kInvalidArgument, "{} is not valid UTF-8, at byte {}", what, *offset);
  return text;
}

std::string read_text(triga_string string, std::string_view what) {
  return std::string(view_text(string, what));
}

std::string read_name(triga_string string, std::string_view what) {
  std::string name = read_text(string, what);
  if (const size_t offset = name.find('\0'); offset != std::string::npos)
    fail(ErrorKind::kInvalidArgument, "{} has a NUL, at byte {}", what, offset);
  return name;
}

}  // namespace triga::capi
