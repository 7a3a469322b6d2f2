// Filters that make numbers.
#include <cmath>

#include "text/jinja/builtins.h"
#include "text/jinja/errors.h"
#include "text/jinja/numbers.h"
#include "text/jinja/operators.h"

namespace triga::jinja {
namespace {

std::optional<double> real_of(const Value& value) {
  value.require_defined();
  if (value.as_object<WideInteger>() != nullptr) refuse_wide_integer();
  if (value.is_string()) return parse_real(value.view());
  return value.is_number() ? std::optional(value.as_real()) : std::nullopt;
}

Value to_float(const Value& subject, const Arguments& arguments) {
  const auto [fallback] = arguments.bind({"default"});
  const std::optional<double> real = real_of(subject);
  return real ? Value::real(*real) : fallback.value_or(Value::real(0));
}

Value to_int(const Value& subject, const Arguments& arguments) {
  const auto [fallback, base] = arguments.bind({"default", "base"});
  if (subject.is_integral()) return positive(subject);
  if (subject.is_string()) {
    if (const auto integer = parse_integer(subject.view(), base.integer_or(10)))
      return Value::integer(*integer);
  }
  const std::optional<double> real = real_of(subject);
  const bool falls_back = !real || std::isnan(*real) || (std::isinf(*real) && subject.is_string());
  return falls_back ? fallback.value_or(Value::integer(0)) : Value::integer(truncate(*real));
}

Value absolute(const Value& subject, const Arguments& arguments) {
  arguments.expect_none();
  return std::signbit(subject.as_real()) ? negate(subject) : positive(subject);
}

Value round(const Value& subject, const Arguments& arguments) {
  const auto [precision, chosen] = arguments.bind({"precision", "method"});
  const std::string_view method = chosen.given() ? chosen->view() : "common";
  const int64_t digits = precision.integer_or(0);
  const double value = subject.as_real();
  if (digits < 0 || digits > static_cast<int64_t>(kMaxFormatPrecision)) {
    unsupported(fmt::format("rounding to {} digits", digits));
  }
  if (method == "common") {
    if (subject.is_integral()) return positive(subject);
    // Printing rounds the exact value, as Python does; scaling by a power of 10 would round twice.
    return Value::real(parse_real(fmt::format("{:.{}f}", value, digits)).value_or(value));
  }
  if (method != "ceil" && method != "floor") reject("{} is no way to round", quote(method));
  const Value scale = apply(Operator::kPower, Value::integer(10), Value::integer(digits));
  const double scaled = apply(Operator::kMultiply, subject, scale).as_real();
  const int64_t whole = truncate(method == "ceil" ? std::ceil(scaled) : std::floor(scaled));
  return apply(Operator::kDivide, Value::integer(whole), scale);
}

constexpr Builtin kFilters[] = {
    {"int", to_int}, {"float", to_float}, {"abs", absolute}, {"round", round}, {"filesizeformat"},
};

}  // namespace

std::span<const Builtin> number_filters() { return kFilters; }

}  // namespace triga::jinja
