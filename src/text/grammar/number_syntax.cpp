// Bounds become lookaheads, which compare a number's digits with theirs.
#include "text/grammar/number_syntax.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <numeric>
#include <string>

#include "text/grammar/regex.h"

namespace triga::grammar {
namespace {

// Enough for every double that Python or JavaScript writes without an exponent.
constexpr size_t kWholeDigits = 21;
constexpr size_t kFractionDigits = 24;
constexpr size_t kMultipleDigits = 14;  // before the point, so that a multiple is exact as a double
constexpr int kMaxExponent = 307;
constexpr uint64_t kHugeStep = uint64_t{1} << 62;  // stands for any step that would overflow
constexpr double kLargest = std::numeric_limits<double>::max();
constexpr Number kBeyondPlain = 1e22L;

// The shortest digits that are read back as this double.
std::string digits_of(double value, std::chars_format format) {
  std::array<char, 400> buffer{};
  return {buffer.data(), std::to_chars(buffer.begin(), buffer.end(), value, format).ptr};
}

std::string plain_digits(Number magnitude) {
  if (magnitude == std::floor(magnitude)) return fmt::format("{:.0f}", std::abs(magnitude));
  return digits_of(static_cast<double>(magnitude), std::chars_format::fixed);
}

// Matches the start of a plain number that is greater than `bound`, or also equal to it.
std::string above(std::string bound, bool or_equal) {
  const size_t whole = std::min(bound.find('.'), bound.size());
  if (bound.size() > whole + 1 + kFractionDigits) {
    bound.resize(whole + 1 + kFractionDigits);  // nothing that we write lies between the two
    or_equal = false;
  }
  std::string opening;
  for (const char digit : bound) {
    if (digit == '.') {
      opening += "(\\.";
    } else {
      opening += digit == '9' ? "(9" : fmt::format("([{}-9]|{}", static_cast<char>(digit + 1), digit);
    }
  }
  return fmt::format("([0-9]{{{}}}|(?=[0-9]{{{}}}){}{}{})", whole + 1, whole, opening,
                     or_equal ? "" : "[0.]*[1-9]", std::string(bound.size(), ')'));
}

// Lookaheads that hold a plain number within bounds, which are not negative.
std::string between(Number least, Number most) {
  if (least > most || least >= kBeyondPlain) return "(?!)";
  std::string checks;
  if (least > 0) checks += "(?=" + above(plain_digits(least), true) + ")";
  if (most < kBeyondPlain) checks += "(?!" + above(plain_digits(most), false) + ")";
  return checks;
}

int exponent_of(double value) {
  const std::string digits = digits_of(value, std::chars_format::scientific);
  return std::stoi(digits.substr(digits.find('e') + 1));
}

// Only the powers of ten whose every mantissa is within the bounds. The others are written plainly.
std::string scientific(double least, double most) {
  if (least > most || most == 0) return "(?!)";
  int lowest = -kMaxExponent;
  if (least > 0) {
    const bool is_power = digits_of(least, std::chars_format::scientific).starts_with("1e");
    lowest = std::max(lowest, exponent_of(least) + (is_power ? 0 : 1));
  }
  const int highest = std::min(kMaxExponent, exponent_of(most) - 1);
  return fmt::format("[1-9](\\.[0-9]{{1,{}}})?[eE](\\+?0?{}|-0?{})(0|[1-9][0-9]{{0,2}})", kFractionDigits,
                     between(std::max(lowest, 0), highest), between(std::max(-highest, 0), -lowest));
}

std::string magnitudes(Number least, Number most, const NumberRange& range, bool integers_only) {
  const size_t whole_digits = range.step == 0 ? kWholeDigits : kMultipleDigits;
  std::string plain = fmt::format("{}(0|[1-9][0-9]{{0,{}}})", between(least, most), whole_digits - 1);
  if (integers_only) return plain;
  plain += fmt::format("(\\.[0-9]{{1,{}}})?", range.step == 0 ? kFractionDigits : 4);
  if (range.step != 0) return plain;
  return fmt::format("({}|{})", plain, scientific(static_cast<double>(least), static_cast<double>(most)));
}

// The least double that is no less than the bound.
Number double_at_least(Number bound) {
  const auto nearest = static_cast<double>(std::clamp<Number>(bound, -kLargest, kLargest));
  return nearest < bound ? std::nextafter(nearest, kLargest) : nearest;
}

// A step of 0.25 is 25, with 2 decimals.
struct DecimalStep {
  uint64_t digits;
  uint32_t decimals = 0;
};

DecimalStep in_decimal(uint64_t step) {
  uint32_t decimals = 0;
  for (; step % kStepsInOne != 0 && step / kStepsInOne <= kMaxModulus; ++decimals) step *= 10;
  return {step / kStepsInOne, decimals};
}

// Plain numbers that are multiples of the step. A state is the decimals read, and the remainder so far.
Automaton multiples(DecimalStep step, Budget& budget) {
  const auto modulus = static_cast<uint32_t>(step.digits);
  const uint32_t decimals = step.decimals;
  budget.spend(size_t{64} * modulus * (decimals + 2));
  Automaton automaton;
  for (uint32_t row = 0; row < decimals + 2; ++row) {  // row 0 is before the point
    const uint32_t unread = decimals - (row == 0 ? 0 : row - 1);
    for (uint32_t remainder = 0; remainder < modulus; ++remainder) {
      uint64_t padded = remainder;
      for (uint32_t i = 0; i < unread; ++i) padded *= 10;
      const uint32_t state = automaton.add_state(padded % modulus == 0);
      if (state == 0) automaton.add_edge(state, {'-', '-', state});
      if (row == 0) automaton.add_edge(state, {'.', '.', modulus + remainder});
      if (row > 0 && unread == 0) {
        automaton.add_edge(state, {'0', '0', state});
        continue;
      }
      const uint32_t next_row = row == 0 ? 0 : row + 1;
      for (char32_t digit = '0'; digit <= '9'; ++digit) {
        automaton.add_edge(state,
                           {digit, digit, next_row * modulus + (remainder * 10 + digit - '0') % modulus});
      }
    }
  }
  return automaton;
}

}  // namespace

bool NumberRange::contains(Number value) const {
  return value >= least && value <= most &&
         (step == 0 || std::fmod(value * kStepsInOne, static_cast<Number>(step)) == 0);
}

NumberRange NumberRange::operator&(const NumberRange& other) const {
  uint64_t both = std::max(step, other.step);
  if (step != 0 && other.step != 0) {
    const uint64_t factor = step / std::gcd(step, other.step);
    both = factor > kHugeStep / other.step ? kHugeStep : factor * other.step;
  }
  return {std::max(least, other.least), std::min(most, other.most), both};
}

bool is_writable_step(uint64_t step) { return in_decimal(step).digits <= kMaxModulus; }

Automaton number_syntax(const NumberRange& range, bool integers_only, Budget& budget) {
  const Number least = integers_only ? std::ceil(range.least) : double_at_least(range.least);
  const Number most = integers_only ? std::floor(range.most) : -double_at_least(-range.most);
  std::string pattern = "(?!)";
  if (range.least <= kLargest && range.most >= -kLargest) {
    pattern = magnitudes(std::max<Number>(least, 0), most, range, integers_only);
    if (least < 0) {
      pattern +=
          "|-" + magnitudes(std::max<Number>(-most, integers_only ? 1 : 0), -least, range, integers_only);
    }
  }
  Automaton automaton = compile_regex("^(" + pattern + ")$", budget);
  if (range.step == 0) return automaton;
  return intersection(automaton, multiples(in_decimal(range.step), budget), budget);
}

}  // namespace triga::grammar
