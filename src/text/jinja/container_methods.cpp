// The attributes of dicts, lists, tuples and numbers.
#include <algorithm>

#include "text/jinja/builtins.h"
#include "text/jinja/compare.h"
#include "text/jinja/errors.h"

namespace triga::jinja {
namespace {

using Kind = Value::Kind;

template <Kind kView>
Value view(const Value& dict, const Arguments& arguments) {
  arguments.expect_none();
  Values items;
  for (const auto& [key, value] : dict.entries()) {
    if constexpr (kView == Kind::kDictItems) {
      items.push_back(Value::tuple({key, value}));
    } else {
      items.push_back(kView == Kind::kDictKeys ? key : value);
    }
  }
  return Value::sequence(kView, std::move(items));
}

Value get(const Value& dict, const Arguments& arguments) {
  const auto [key, fallback] = arguments.by_position<2>(1);
  const Value* found = dict.entries().find(*key);
  return found != nullptr ? *found : fallback.value_or(Value::none());
}

Value copy(const Value& container, const Arguments& arguments) {
  arguments.expect_none();
  return container;
}

Value count_equal(const Value& sequence, const Arguments& arguments) {
  const Value& wanted = *arguments.by_position<1>(1)[0];
  return Value::integer(
      std::ranges::count_if(sequence.items(), [&](const Value& item) { return equal(item, wanted); }));
}

Value index_of_item(const Value& sequence, const Arguments& arguments) {
  const auto [wanted, start, stop] = arguments.by_position<3>(1);
  if (start.given()) unsupported("index() with bounds on a list");
  for (size_t i = 0; i < sequence.items().size(); ++i) {
    if (equal(sequence.items()[i], *wanted)) return Value::count(i);
  }
  reject("index() did not find the item in the {}", sequence.type_name());
}

constexpr Builtin kDictMethods[] = {
    {"get", get},   {"items", view<Kind::kDictItems>},   {"keys", view<Kind::kDictKeys>},
    {"copy", copy}, {"values", view<Kind::kDictValues>}, {"fromkeys", nullptr},
};
constexpr Builtin kListMethods[] = {{"count", count_equal}, {"index", index_of_item}, {"copy", copy}};
constexpr Builtin kTupleMethods[] = {{"count", count_equal}, {"index", index_of_item}};

// The sandbox hides these, and they hide a dict's items of the same names.
constexpr std::string_view kDictMutators[] = {"clear", "pop", "popitem", "setdefault", "update"};

constexpr std::string_view kRangeAttributes[] = {"start", "stop", "step"};
constexpr std::string_view kNumberAttributes[] = {
    "as_integer_ratio", "bit_count", "bit_length", "conjugate", "denominator", "hex", "imag",
    "is_integer",       "numerator", "real",       "to_bytes",
};

bool lists(std::span<const std::string_view> names, const Value& name) {
  return std::ranges::find(names, name.view()) != names.end();
}

std::span<const Builtin> methods_of(const Value& subject) {
  if (subject.is(Kind::kDict)) return kDictMethods;
  if (subject.is(Kind::kList)) return kListMethods;
  if (subject.is_indexed()) return kTupleMethods;
  return {};
}

}  // namespace

std::optional<Value> find_container_method(const Value& subject, const Value& name) {
  if (subject.is(Kind::kDict) && lists(kDictMutators, name)) return Value::undefined(name, &subject);
  if ((subject.is_number() && lists(kNumberAttributes, name)) ||
      (subject.is(Kind::kRange) && lists(kRangeAttributes, name))) {
    unsupported(fmt::format("{}.{}", subject.type_name(), name.view()));
  }
  const Builtin* method = find_builtin(methods_of(subject), name.view());
  return method != nullptr ? std::optional(method->bound_to(subject)) : std::nullopt;
}

}  // namespace triga::jinja
