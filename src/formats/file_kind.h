// Recognises what a failed download leaves in place of a model's file.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>

namespace triga {

// Throws kInvalidFile if `content`, the whole of the file `name`, is a Git LFS pointer or an HTML page.
void refuse_placeholder(std::string_view name, std::span<const std::byte> content);

inline std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace triga
