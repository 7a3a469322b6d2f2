// Looking inside a value, by the rules of Jinja's immutable sandbox. What is not there is undefined.
#pragma once

#include <optional>

#include "text/jinja/value.h"

namespace triga::jinja {

// owner.name prefers a method to an item, so schema.items is never the member "items". owner[key] prefers
// the item.
Value get_attribute(const Value& owner, const Value& name);
Value get_item(const Value& owner, const Value& key);

// Without falling back to an item.
std::optional<Value> find_attribute(const Value& owner, const Value& name);

// A bound that was left out is none.
Value get_slice(const Value& owner, const Value& start, const Value& stop, const Value& step);

}  // namespace triga::jinja
