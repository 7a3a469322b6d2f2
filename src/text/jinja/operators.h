// Python's arithmetic. Integers have 64 bits here, and a result that needs more is refused.
#pragma once

#include "text/jinja/value.h"

namespace triga::jinja {

enum class Operator { kAdd, kSubtract, kMultiply, kDivide, kFloorDivide, kModulo, kPower };

Value apply(Operator op, const Value& left, const Value& right);
Value negate(const Value& value);
Value positive(const Value& value);

[[noreturn]] void refuse_wide_integer();

}  // namespace triga::jinja
