#include "text/jinja/access.h"

#include <algorithm>

#include "text/jinja/builtins.h"
#include "text/jinja/compare.h"
#include "text/jinja/errors.h"

namespace triga::jinja {
namespace {

using Kind = Value::Kind;

std::optional<size_t> place_of(int64_t index, size_t size) {
  if (index < 0) index += static_cast<int64_t>(size);
  return index >= 0 && static_cast<size_t>(index) < size ? std::optional<size_t>(index) : std::nullopt;
}

std::optional<Value> find_item(const Value& owner, const Value& key) {
  if (owner.is(Kind::kDict) && is_hashable(key)) {
    if (const Value* value = owner.entries().find(key)) return *value;
  } else if (owner.is_indexed() && key.is_integral()) {
    if (const auto place = place_of(key.as_integer(), owner.items().size())) return owner.items()[*place];
  } else if (owner.is_string() && key.is_integral()) {
    const Text& text = owner.text();
    if (const auto place = place_of(key.as_integer(), text.length())) {
      const size_t at = text.offset_of(*place);
      return Value::string(text.slice(at, at + text.char_at(at).size), owner.kind());
    }
  }
  return std::nullopt;
}

// The places first, first + step, and so on.
struct Stride {
  int64_t first;
  int64_t step;
  size_t count;

  size_t operator[](size_t i) const { return first + static_cast<int64_t>(i) * step; }
};

Stride stride_of(const Value& start, const Value& stop, const Value& step, size_t length) {
  const auto size = static_cast<int64_t>(length);
  const int64_t by = step.is_none() ? 1 : std::clamp(step.as_integer(), -size - 1, size + 1);
  if (by == 0) reject("the step of a slice is 0");
  const int64_t lowest = by > 0 ? 0 : -1;
  const int64_t highest = size + lowest;
  const auto place = [&](const Value& bound, int64_t fallback) {
    if (bound.is_none()) return fallback;
    return std::clamp(bound.as_integer() + (bound.as_integer() < 0 ? size : 0), lowest, highest);
  };
  const int64_t first = place(start, by > 0 ? lowest : highest);
  const int64_t end = place(stop, by > 0 ? highest : lowest);
  const int64_t distance = std::max<int64_t>(by > 0 ? end - first : first - end, 0);
  return {first, by, ceil_div(distance, std::abs(by))};
}

Text slice_text(const Text& text, const Stride& stride) {
  if (stride.step == 1) return text.slice(text.offset_of(stride[0]), text.offset_of(stride[stride.count]));
  Vector<uint32_t> offsets;
  for (size_t at = 0; at < text.size(); at += text.char_at(at).size) offsets.push_back(at);
  offsets.push_back(text.size());
  Text part;
  for (size_t i = 0; i < stride.count; ++i) part.append(text, offsets[stride[i]], offsets[stride[i] + 1]);
  return part;
}

}  // namespace

std::optional<Value> find_attribute(const Value& owner, const Value& name) {
  owner.require_defined();
  if (Object* object = owner.as_object()) return object->attribute(name);
  return owner.is_string() ? find_string_method(owner, name) : find_container_method(owner, name);
}

Value get_attribute(const Value& owner, const Value& name) {
  std::optional<Value> found = find_attribute(owner, name);
  if (!found) found = find_item(owner, name);
  return found ? *std::move(found) : Value::undefined(name, &owner);
}

Value get_item(const Value& owner, const Value& key) {
  owner.require_defined();
  std::optional<Value> found = find_item(owner, key);
  if (!found && key.is_string()) found = find_attribute(owner, key);
  return found ? *std::move(found) : Value::undefined(key, &owner);
}

Value get_slice(const Value& owner, const Value& start, const Value& stop, const Value& step) {
  if (!owner.is_string() && !owner.is_indexed()) owner.reject_type("something to slice");
  const Stride stride = stride_of(start, stop, step, length(owner));
  if (owner.is_string()) return Value::string(slice_text(owner.text(), stride), owner.kind());
  Values items;
  items.reserve(stride.count);
  for (size_t i = 0; i < stride.count; ++i) items.push_back(owner.items()[stride[i]]);
  return Value::sequence(owner.kind(), std::move(items));
}

}  // namespace triga::jinja
