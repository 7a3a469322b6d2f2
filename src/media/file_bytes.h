// Looks at the headers of untrusted files. Nothing here reads past the end.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace triga {

using FileBytes = std::span<const std::byte>;

inline bool has_at(FileBytes bytes, size_t offset, std::string_view text) {
  if (offset > bytes.size()) return false;
  return std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size())
      .substr(offset)
      .starts_with(text);
}

// An unsigned number of `width` bytes. Those past the end count as 0.
inline uint64_t number_at(FileBytes bytes, size_t offset, size_t width, bool big_endian) {
  uint64_t number = 0;
  for (size_t i = 0; i < width; ++i) {
    const size_t place = offset + (big_endian ? i : width - 1 - i);
    number = number << 8 | (place < bytes.size() ? std::to_integer<uint64_t>(bytes[place]) : 0);
  }
  return number;
}

inline uint64_t little_endian_at(FileBytes bytes, size_t offset, size_t width) {
  return number_at(bytes, offset, width, false);
}

inline uint64_t big_endian_at(FileBytes bytes, size_t offset, size_t width) {
  return number_at(bytes, offset, width, true);
}

}  // namespace triga
