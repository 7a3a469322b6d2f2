#include "text/jinja/compare.h"

#include <algorithm>
#include <compare>
#include <list>
#include <numeric>

#include "text/jinja/errors.h"
#include "text/jinja/objects.h"

namespace triga::jinja {
namespace {

using Kind = Value::Kind;

std::partial_ordering order_numbers(const Value& left, const Value& right) {
  if (left.is_integral() && right.is_integral()) return left.as_integer() <=> right.as_integer();
  const auto widen = [](const Value& number) {
    return number.is_integral() ? static_cast<long double>(number.as_integer()) : number.as_real();
  };
  return widen(left) <=> widen(right);
}

// UTF-8 sorts as its code points do.
std::strong_ordering order_strings(std::string_view left, std::string_view right) {
  spend_on_bytes(std::min(left.size(), right.size()));
  return left <=> right;
}

std::partial_ordering order(const Value& left, const Value& right) {
  const Descent descent;
  if (left.is_number() && right.is_number()) return order_numbers(left, right);
  if (left.is_string() && right.is_string()) return order_strings(left.view(), right.view());
  if (left.kind() == right.kind() && (left.is(Kind::kList) || left.is(Kind::kTuple))) {
    const auto [a, b] = std::ranges::mismatch(left.items(), right.items(), equal);
    if (a != left.items().end() && b != right.items().end()) return order(*a, *b);
    return left.items().size() <=> right.items().size();
  }
  left.require_defined();
  right.require_defined();
  if (left.is_set_like() && right.is_set_like()) unsupported("sets");
  reject("{} and {} cannot be ordered", left.type_name(), right.type_name());
}

bool contains(const Value& container, const Value& wanted) {
  if (container.is_string()) return find_first(container.view(), wanted.view()) != kNowhere;
  if (container.is(Kind::kDict)) return container.entries().find(wanted) != nullptr;
  if (container.is(Kind::kDictKeys)) require_hashable(wanted);
  const Cursor next = iterate(container);
  while (const std::optional<Value> item = next()) {
    if (equal(*item, wanted)) return true;
  }
  return false;
}

bool equal_dicts(const Dict& left, const Dict& right) {
  return left.size() == right.size() && std::ranges::all_of(left, [&](const Dict::Entry& entry) {
           const Value* other = right.find(entry.key);
           return other != nullptr && equal(entry.value, *other);
         });
}

}  // namespace

bool equal(const Value& left, const Value& right) {
  const Descent descent;
  if (left.is_number() && right.is_number()) return std::is_eq(order_numbers(left, right));
  if (left.is_string() && right.is_string()) return std::is_eq(order_strings(left.view(), right.view()));
  if (left.kind() != right.kind()) return false;
  if (left.is_undefined() || left.identity() == right.identity()) return true;
  if (left.is_indexed()) return std::ranges::equal(left.items(), right.items(), equal);
  if (left.is(Kind::kDict)) return equal_dicts(left.entries(), right.entries());
  if (left.is_set_like()) {
    return left.items().size() == right.items().size() &&
           std::ranges::all_of(left.items(), [&](const Value& item) { return contains(right, item); });
  }
  return false;
}

bool compare(Comparison comparison, const Value& left, const Value& right) {
  switch (comparison) {
    case Comparison::kEqual: return equal(left, right);
    case Comparison::kNotEqual: return !equal(left, right);
    case Comparison::kLess: return std::is_lt(order(left, right));
    case Comparison::kLessEqual: return std::is_lteq(order(left, right));
    case Comparison::kGreater: return std::is_gt(order(left, right));
    case Comparison::kGreaterEqual: return std::is_gteq(order(left, right));
    case Comparison::kIn: return contains(right, left);
    case Comparison::kNotIn: break;
  }
  return !contains(right, left);
}

bool is_hashable(const Value& value) {
  const Descent descent;
  if (value.is(Kind::kTuple)) return std::ranges::all_of(value.items(), is_hashable);
  return !value.is(Kind::kList) && !value.is(Kind::kDict) && !value.is_set_like();
}

void require_hashable(const Value& value) {
  if (!is_hashable(value)) reject("a {} cannot be a key", value.type_name());
}

size_t hash(const Value& value) {
  const Descent descent;
  if (value.is_number()) return std::hash<double>()(value.as_real());
  if (value.is_string()) {
    spend_on_bytes(value.view().size());
    return std::hash<std::string_view>()(value.view());
  }
  if (!value.is_indexed()) return value.is_undefined() ? 0 : std::hash<const void*>()(value.identity());
  size_t mixed = 1;
  for (const Value& item : value.items()) mixed = mixed * 31 + hash(item);
  return mixed;
}

Values sorted_by(const Values& items, const Values& keys, bool reverse) {
  // A list's sort is stable, takes no memory past the meter, and is safe with keys that have no order.
  std::list<size_t, MeteredAllocator<size_t>> places(items.size());
  std::iota(places.begin(), places.end(), 0);
  places.sort([&](size_t a, size_t b) {
    return compare(reverse ? Comparison::kGreater : Comparison::kLess, keys[a], keys[b]);
  });
  Values sorted;
  for (const size_t place : places) sorted.push_back(items[place]);
  return sorted;
}

}  // namespace triga::jinja
