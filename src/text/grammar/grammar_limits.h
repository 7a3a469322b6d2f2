// A schema comes from a stranger. Past any of these it is refused with kLimitExceeded.
// docs/structured-output.md lists them.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/arithmetic.h"
#include "base/error.h"

namespace triga::grammar {

constexpr size_t kMaxSubschemas = 50'000;     // each value in an enum or a const is one
constexpr size_t kMaxSchemaTextBytes = kMiB;  // names, constants and patterns; annotations are free
constexpr size_t kMaxAlternatives = 100'000;  // once anyOf, allOf and enum are multiplied out
constexpr size_t kMaxProperties = 2000;       // of one object
constexpr size_t kMaxPatternBytes = 16'384;
constexpr size_t kMaxPatternDepth = 100;
constexpr size_t kMaxModulus = 10'000;  // "multipleOf", read without its point
constexpr size_t kMaxAutomatonStates = 200'000;
constexpr size_t kMaxStatesBesideFormat = 10'000;  // a larger pattern is enforced without its "format"
constexpr size_t kMaxRules = 500'000;
constexpr size_t kMaxCompileSteps = 40'000'000;

constexpr size_t kMaxReadings = 8192;        // places in the grammar at which one text may be at once
constexpr size_t kMaxMaskSteps = 1'000'000;  // stack operations for one token

// Counts of characters, items and properties are 32 bits wide, and this one stands for no bound.
constexpr uint32_t kNoLimit = UINT32_MAX;

// The work left for making one grammar. A step is some 20 ns, or some 4 bytes kept.
class Budget {
 public:
  void spend(size_t steps) {
    spent_ += steps;
    if (spent_ > kMaxCompileSteps) {
      fail(ErrorKind::kLimitExceeded, "compiling takes more than the limit of {} steps", kMaxCompileSteps);
    }
  }

 private:
  size_t spent_ = 0;
};

}  // namespace triga::grammar
