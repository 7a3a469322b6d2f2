#include "text/jinja/numbers.h"

#include <charconv>
#include <cmath>
#include <string>

#include "text/jinja/errors.h"
#include "text/jinja/operators.h"
#include "text/jinja/unicode.h"

namespace triga::jinja {
namespace {

struct Numeral {
  bool negative = false;
  std::string digits;  // in lower case
};

// Drops the space, the sign and the underscores, each of which must stand between two of `digits`.
std::optional<Numeral> clean(std::string_view text, std::string_view digits) {
  text = without_trailing_space(without_leading_space(text));
  spend(text.size());
  Numeral numeral{.negative = text.starts_with('-')};
  if (numeral.negative || text.starts_with('+')) text.remove_prefix(1);
  bool after_digit = false;
  bool after_underscore = false;
  for (size_t at = 0; at < text.size(); ++at) {
    if (const char32_t c = decode_utf8(text.substr(at)).code_point; c >= 0x80) {
      if (is_decimal(c)) unsupported("reading digits other than 0 to 9");
      return std::nullopt;
    }
    const char c = text[at] >= 'A' && text[at] <= 'Z' ? static_cast<char>(text[at] - 'A' + 'a') : text[at];
    const bool is_digit = digits.find(c) != kNowhere;
    if ((c == '_' && !after_digit) || (after_underscore && !is_digit)) return std::nullopt;
    after_digit = is_digit;
    after_underscore = c == '_';
    if (c != '_') numeral.digits += c;
  }
  if (after_underscore || numeral.digits.empty() || numeral.digits[0] == '-') return std::nullopt;
  return numeral;
}

int64_t base_of_prefix(std::string_view digits) {
  if (digits.starts_with("0x")) return 16;
  if (digits.starts_with("0o")) return 8;
  return digits.starts_with("0b") ? 2 : 0;
}

}  // namespace

std::optional<int64_t> parse_integer(std::string_view text, int64_t base) {
  const std::optional<Numeral> numeral = clean(text, "0123456789abcdefghijklmnopqrstuvwxyz");
  if (!numeral) return std::nullopt;
  std::string_view digits = numeral->digits;
  if (const int64_t stated = base_of_prefix(digits); stated != 0 && (base == 0 || base == stated)) {
    base = stated;
    digits.remove_prefix(2);
  }
  if (base == 0) base = 10;
  if (base < 2 || base > 36) return std::nullopt;
  uint64_t magnitude = 0;
  const char* end = digits.data() + digits.size();
  const auto [stop, error] = std::from_chars(end - digits.size(), end, magnitude, static_cast<int>(base));
  if (stop != end || error == std::errc::invalid_argument) return std::nullopt;
  if (error != std::errc() || magnitude > INT64_MAX) refuse_wide_integer();
  return static_cast<int64_t>(magnitude) * (numeral->negative ? -1 : 1);
}

std::optional<double> parse_real(std::string_view text) {
  const std::optional<Numeral> numeral = clean(text, "0123456789");
  if (!numeral || numeral->digits.starts_with("nan(")) return std::nullopt;
  double value = 0;
  const char* end = numeral->digits.data() + numeral->digits.size();
  const auto [stop, error] = std::from_chars(numeral->digits.data(), end, value);
  if (stop != end) return std::nullopt;
  if (error != std::errc()) unsupported(fmt::format("{}, which is beyond the range of a float", quote(text)));
  return numeral->negative ? -value : value;
}

int64_t truncate(double value) {
  if (!std::isfinite(value)) reject("{} is not an integer", value);
  if (std::fabs(value) >= 0x1p63) refuse_wide_integer();
  return static_cast<int64_t>(value);
}

}  // namespace triga::jinja
