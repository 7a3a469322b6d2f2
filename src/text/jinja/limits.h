// A template is a program from a stranger. Past any of these it stops with kLimitExceeded.
// The limits on depth keep an optimised build within 1 MiB of stack.
#pragma once

#include <cstddef>

#include "base/arithmetic.h"

namespace triga::jinja {

constexpr size_t kMaxSourceBytes = kMiB;
constexpr size_t kMaxParseDepth = 128;        // blocks and brackets inside one another
constexpr size_t kMaxExpressionHeight = 256;  // a + b + c is 3 high
constexpr size_t kMaxCallDepth = 150;         // enough for a macro to walk the deepest JSON that we read
constexpr size_t kMaxRecursion = 1200;        // statements, expressions and values in progress at once
constexpr size_t kMaxValueDepth = 256;
constexpr size_t kMaxStringBytes = 16 * kMiB;  // the output is a string too
constexpr size_t kMaxRangeItems = 100'000;     // as in Jinja's sandbox
constexpr size_t kMaxFormatPrecision = 100;
constexpr size_t kMaxSteps = 30'000'000;  // a step is a node, an item, or a few dozen bytes of text
constexpr size_t kMaxMemoryBytes = 256 * kMiB;

// For one rendering.
struct Limits {
  size_t steps = kMaxSteps;
  size_t memory_bytes = kMaxMemoryBytes;  // held at once, beyond the variables passed in
};

}  // namespace triga::jinja
