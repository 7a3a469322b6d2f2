#pragma once

#include <cstdint>
#include <string_view>

#include "base/error.h"
#include "media/media_file.h"

namespace triga::test {

// Hands the bytes to `use` as a file. It may refuse them, but only by name.
template <class Use>
void use_or_refuse(MediaKind kind, const uint8_t* data, size_t size, Use use) {
  const auto* first = reinterpret_cast<const std::byte*>(data);
  try {
    use(MediaFile{kind, "fuzzed", make_storage({first, first + size})});
  } catch (const Error& error) {
    TRIGA_CHECK(std::string_view(error.what()).starts_with("fuzzed") && error.kind() != ErrorKind::kInternal);
  }
}

}  // namespace triga::test
