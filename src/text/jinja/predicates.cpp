// Jinja's tests: what may follow `is`.
#include "text/jinja/builtins.h"
#include "text/jinja/compare.h"
#include "text/jinja/operators.h"
#include "text/jinja/print.h"

namespace triga::jinja {
namespace {

using Kind = Value::Kind;

template <bool (*kHolds)(const Value&)>
Value unary(const Value& subject, const Arguments& arguments) {
  arguments.expect_none();
  return Value::boolean(kHolds(subject));
}

template <Kind kKind>
bool has_kind(const Value& value) {
  return value.is(kKind);
}

template <bool kWanted>
bool is_exactly(const Value& value) {
  return value.is(Kind::kBool) && value.truthy() == kWanted;
}

bool leaves(const Value& value, const Value& divisor, int64_t remainder) {
  return equal(apply(Operator::kModulo, value, divisor), Value::integer(remainder));
}

bool is_defined(const Value& value) { return !value.is_undefined(); }
bool is_string(const Value& value) { return value.is_string(); }
bool is_integer(const Value& value) {
  return value.is(Kind::kInt) || value.as_object<WideInteger>() != nullptr;
}
bool is_number(const Value& value) { return value.is_number() || is_integer(value); }
bool is_even(const Value& value) { return leaves(value, Value::integer(2), 0); }
bool is_odd(const Value& value) { return leaves(value, Value::integer(2), 1); }
bool in_lower_case(const Value& value) { return call_string_method(to_string(value), "islower").truthy(); }
bool in_upper_case(const Value& value) { return call_string_method(to_string(value), "isupper").truthy(); }
bool names_filter(const Value& value) { return value.is_string() && find_filter(value.view()) != nullptr; }
bool names_test(const Value& value) { return value.is_string() && find_test(value.view()) != nullptr; }

// To Jinja, whatever has a length and takes a subscript.
bool is_sequence(const Value& value) {
  return value.is_undefined() || value.is_string() || value.is_indexed() || value.is(Kind::kDict);
}

bool is_callable(const Value& value) {
  return value.is_undefined() || (value.is(Kind::kObject) && value.as_object()->is_callable());
}

template <Comparison kComparison>
Value binary(const Value& subject, const Arguments& arguments) {
  return Value::boolean(compare(kComparison, subject, *arguments.by_position<1>(1)[0]));
}

Value divisible_by(const Value& subject, const Arguments& arguments) {
  return Value::boolean(leaves(subject, *arguments.bind({"num"}, 1)[0], 0));
}

Value same_as(const Value& subject, const Arguments& arguments) {
  const Value& other = *arguments.bind({"other"}, 1)[0];
  if (subject.kind() != other.kind() || subject.is_undefined()) return Value::boolean(false);
  return Value::boolean(subject.is_number() || subject.is_string() ? equal(subject, other)
                                                                   : subject.identity() == other.identity());
}

// clang-format off
constexpr Builtin kTests[] = {
    {"defined", unary<is_defined>}, {"undefined", unary<has_kind<Kind::kUndefined>>},
    {"none", unary<has_kind<Kind::kNone>>}, {"boolean", unary<has_kind<Kind::kBool>>},
    {"true", unary<is_exactly<true>>}, {"false", unary<is_exactly<false>>},
    {"integer", unary<is_integer>}, {"float", unary<has_kind<Kind::kFloat>>}, {"number", unary<is_number>},
    {"string", unary<is_string>}, {"escaped", unary<has_kind<Kind::kMarkup>>},
    {"mapping", unary<has_kind<Kind::kDict>>}, {"sequence", unary<is_sequence>},
    {"iterable", unary<is_iterable>}, {"callable", unary<is_callable>},
    {"even", unary<is_even>}, {"odd", unary<is_odd>}, {"divisibleby", divisible_by},
    {"lower", unary<in_lower_case>}, {"upper", unary<in_upper_case>},
    {"filter", unary<names_filter>}, {"test", unary<names_test>},
    {"sameas", same_as}, {"in", binary<Comparison::kIn>},
    {"==", binary<Comparison::kEqual>}, {"eq", binary<Comparison::kEqual>},
    {"equalto", binary<Comparison::kEqual>},
    {"!=", binary<Comparison::kNotEqual>}, {"ne", binary<Comparison::kNotEqual>},
    {"<", binary<Comparison::kLess>}, {"lt", binary<Comparison::kLess>},
    {"lessthan", binary<Comparison::kLess>},
    {"<=", binary<Comparison::kLessEqual>}, {"le", binary<Comparison::kLessEqual>},
    {">", binary<Comparison::kGreater>}, {"gt", binary<Comparison::kGreater>},
    {"greaterthan", binary<Comparison::kGreater>},
    {">=", binary<Comparison::kGreaterEqual>}, {"ge", binary<Comparison::kGreaterEqual>},
};
// clang-format on

}  // namespace

const Builtin* find_test(std::string_view name) { return find_builtin(kTests, name); }

}  // namespace triga::jinja
