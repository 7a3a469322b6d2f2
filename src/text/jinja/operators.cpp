#include "text/jinja/operators.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "text/jinja/errors.h"
#include "text/jinja/format.h"
#include "text/jinja/print.h"

namespace triga::jinja {
namespace {

using Kind = Value::Kind;

int64_t multiply(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) refuse_wide_integer();
  return product;
}

int64_t power(int64_t base, int64_t exponent) {
  int64_t result = 1;
  for (; exponent > 0; exponent /= 2) {
    if (exponent % 2 == 1) result = multiply(result, base);
    if (exponent > 1) base = multiply(base, base);
  }
  return result;
}

// Division rounds down, so a remainder has the sign of the divisor.
int64_t apply_to_integers(Operator op, int64_t a, int64_t b) {
  int64_t result = 0;
  if (op == Operator::kAdd || op == Operator::kSubtract) {
    if (op == Operator::kAdd ? __builtin_add_overflow(a, b, &result)
                             : __builtin_sub_overflow(a, b, &result)) {
      refuse_wide_integer();
    }
    return result;
  }
  if (op == Operator::kMultiply) return multiply(a, b);
  if (op == Operator::kPower) return power(a, b);
  if (b == -1) return op == Operator::kModulo ? 0 : multiply(a, b);  // the least integer / -1 would trap
  const bool rounded_up = a % b != 0 && (a < 0) != (b < 0);
  return op == Operator::kModulo ? a % b + (rounded_up ? b : 0) : a / b - (rounded_up ? 1 : 0);
}

double power(double base, double exponent) {
  const double result = std::pow(base, exponent);
  if (std::isfinite(base) && std::isfinite(exponent)) {
    if (std::isnan(result)) unsupported("complex numbers");
    if (std::isinf(result)) reject("{} ** {} is out of range", base, exponent);
  }
  return result;
}

double apply_to_reals(Operator op, double a, double b) {
  if (op == Operator::kAdd) return a + b;
  if (op == Operator::kSubtract) return a - b;
  if (op == Operator::kMultiply) return a * b;
  if (op == Operator::kDivide) return a / b;
  if (op == Operator::kPower) return power(a, b);
  const double remainder = std::fmod(a, b);
  const bool rounded_up = remainder != 0 && (remainder < 0) != (b < 0);
  if (op == Operator::kModulo) return std::copysign(rounded_up ? remainder + b : remainder, b);
  const double quotient = (a - remainder) / b - (rounded_up ? 1 : 0);  // whole, but for rounding
  const double below = std::floor(quotient);
  return std::copysign(quotient - below > 0.5 ? below + 1 : below, a / b);
}

Value apply_to_numbers(Operator op, const Value& left, const Value& right) {
  const bool divides = op == Operator::kDivide || op == Operator::kFloorDivide || op == Operator::kModulo;
  if (divides && right.as_real() == 0) reject("division by zero");
  const bool gives_fraction = op == Operator::kDivide || (op == Operator::kPower && right.as_real() < 0);
  if (left.is_integral() && right.is_integral() && !gives_fraction) {
    return Value::integer(apply_to_integers(op, left.as_integer(), right.as_integer()));
  }
  return Value::real(apply_to_reals(op, left.as_real(), right.as_real()));
}

bool is_repeatable(const Value& value) {
  return value.is_string() || value.is(Kind::kList) || value.is(Kind::kTuple);
}

Value add_strings(const Value& left, const Value& right) {
  if (left.kind() != right.kind()) return add_strings(to_markup(left), to_markup(right));
  Text sum = left.text();
  sum.append(right.text());
  return Value::string(std::move(sum), left.kind());
}

Value add_sequences(const Value& left, const Value& right) {
  Values sum = left.items();
  sum.insert(sum.end(), right.items().begin(), right.items().end());
  return Value::sequence(left.kind(), std::move(sum));
}

Value repeat(const Value& value, int64_t times) {
  const size_t count = value.truthy() ? std::max<int64_t>(times, 0) : 0;
  if (value.is_string()) {
    Text text;
    text.append_repeated(value.text(), count);
    return Value::string(std::move(text), value.kind());
  }
  const size_t total = checked_mul(value.items().size(), count, "the length of a list");
  spend(total);
  Values items;
  items.reserve(total);
  for (size_t i = 0; i < count; ++i) items.insert(items.end(), value.items().begin(), value.items().end());
  return Value::sequence(value.kind(), std::move(items));
}

}  // namespace

void refuse_wide_integer() { unsupported("integers of more than 64 bits"); }

Value apply(Operator op, const Value& left, const Value& right) {
  if (left.is_number() && right.is_number()) return apply_to_numbers(op, left, right);
  if (op == Operator::kAdd) {
    if (left.is_string() && right.is_string()) return add_strings(left, right);
    if (is_repeatable(left) && left.kind() == right.kind()) return add_sequences(left, right);
  } else if (op == Operator::kMultiply) {
    if (is_repeatable(left) && right.is_integral()) return repeat(left, right.as_integer());
    if (is_repeatable(right) && left.is_integral()) return repeat(right, left.as_integer());
  } else if (op == Operator::kModulo && left.is_string()) {
    return format_with_percent(left, right);
  }
  left.require_defined();
  right.require_defined();
  if (op == Operator::kSubtract && (left.is_set_like() || right.is_set_like())) unsupported("sets");
  constexpr std::array kSymbols = {"+", "-", "*", "/", "//", "%", "**"};
  reject("cannot compute {} {} {}", left.type_name(), kSymbols.at(static_cast<size_t>(op)),
         right.type_name());
}

Value negate(const Value& value) {
  return value.is_integral() ? Value::integer(multiply(value.as_integer(), -1))
                             : Value::real(-value.as_real());
}

Value positive(const Value& value) {
  return value.is_integral() ? Value::integer(value.as_integer()) : Value::real(value.as_real());
}

}  // namespace triga::jinja
