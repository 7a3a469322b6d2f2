#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace triga {

std::string encode_base64(std::span<const std::byte> bytes);

// Takes both alphabets, line breaks, and an end without padding. Empty for any other text.
std::optional<std::vector<std::byte>> decode_base64(std::string_view text);

}  // namespace triga
