// Python's int() and float().
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace triga::jinja {

// Empty where Python raises ValueError. Base 0 takes the base from the prefix.
std::optional<int64_t> parse_integer(std::string_view text, int64_t base);
std::optional<double> parse_real(std::string_view text);

int64_t truncate(double value);

}  // namespace triga::jinja
