#include "base/spelling.h"

#include <array>
#include <charconv>

#include <fmt/core.h>

namespace triga {
namespace {

std::string change_case(std::string_view text, char from_a, char to_a) {
  std::string changed(text);
  for (char& letter : changed) {
    if (letter >= from_a && letter < from_a + 26) letter = static_cast<char>(letter - from_a + to_a);
  }
  return changed;
}

}  // namespace

std::string to_lower(std::string_view text) { return change_case(text, 'A', 'a'); }
std::string to_upper(std::string_view text) { return change_case(text, 'a', 'A'); }

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const size_t begin = text.find_first_not_of(kSpace);
  if (begin == std::string_view::npos) return {};
  return text.substr(begin, text.find_last_not_of(kSpace) + 1 - begin);
}

std::optional<uint64_t> parse_unsigned(std::string_view text) {
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

std::string format_bytes(uint64_t bytes) {
  if (bytes < 1000) return fmt::format("{} B", bytes);
  constexpr std::array kUnits = {"kB", "MB", "GB", "TB", "PB", "EB"};
  double amount = static_cast<double>(bytes) / 1000;
  size_t unit = 0;
  for (; amount >= 999.95; ++unit) amount /= 1000;
  return fmt::format("{:.1f} {}", amount, kUnits[unit]);
}

}  // namespace triga
