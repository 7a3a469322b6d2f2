// How names, numbers and sizes are read and written.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace triga {

// These know ASCII alone, whatever the locale.
std::string to_lower(std::string_view text);
std::string to_upper(std::string_view text);
std::string_view trim(std::string_view text);

// Decimal digits and nothing else.
std::optional<uint64_t> parse_unsigned(std::string_view text);

// Such as "269.1 MB": decimal units, as the hub's pages show.
std::string format_bytes(uint64_t bytes);

}  // namespace triga
