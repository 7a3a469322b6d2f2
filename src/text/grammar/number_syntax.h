// The ways to write a JSON number that lies within bounds.
#pragma once

#include <compare>
#include <cstdint>
#include <limits>

#include "text/grammar/automaton.h"

namespace triga::grammar {

// Holds both a double and a 64-bit integer exactly.
using Number = long double;

// Steps are counted in sixteenths. Only binary fractions divide alike in every validator.
constexpr uint64_t kStepsInOne = 16;

// The bounds are inclusive: an exclusive one is the next Number.
struct NumberRange {
  Number least = -std::numeric_limits<Number>::infinity();
  Number most = std::numeric_limits<Number>::infinity();
  uint64_t step = 0;  // what the number is a multiple of; 0 for anything

  bool contains(Number value) const;
  NumberRange operator&(const NumberRange& other) const;
  auto operator<=>(const NumberRange&) const = default;
};

bool is_writable_step(uint64_t step);

// Whatever it accepts is in the range, both exactly and once it is rounded to a double.
Automaton number_syntax(const NumberRange& range, bool integers_only, Budget& budget);

}  // namespace triga::grammar
