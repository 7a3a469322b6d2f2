// Equality, order and membership, as in Python.
#pragma once

#include <cstddef>

#include "text/jinja/value.h"

namespace triga::jinja {

enum class Comparison { kEqual, kNotEqual, kLess, kLessEqual, kGreater, kGreaterEqual, kIn, kNotIn };

bool compare(Comparison comparison, const Value& left, const Value& right);
bool equal(const Value& left, const Value& right);

bool is_hashable(const Value& value);
void require_hashable(const Value& value);
size_t hash(const Value& value);  // the same for equal values, such as 1, 1.0 and true

// Stable. `keys` has one entry for each item.
Values sorted_by(const Values& items, const Values& keys, bool reverse);

}  // namespace triga::jinja
