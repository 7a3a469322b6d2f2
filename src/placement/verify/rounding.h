// What one rounding, or one long sum, in a given precision does to a value. Errors are variances.
#pragma once

#include <cstddef>
#include <span>

#include "devices/arithmetic.h"

namespace triga::verify {

inline float square(float value) { return value * value; }

// For each rounding, as a share of the value's square. For F16 and BF16 it is that of the worst one, about 6
// times the mean, which leaves room for an op that rounds a few times. F32 is held to 18 bits, as a quick
// exp, rsqrt or sine gives up some. For int8 it is that of the scale alone.
float relative_variance(Precision precision);

// Adds to `variances` the error of holding this row in that precision.
void add_rounding(std::span<const float> row, Precision precision, std::span<float> variances);

// How many values share an int8 scale, in a row of this size; 0 for a float format.
size_t int8_group(Precision precision, size_t row_size);
// The error of each value of such a group, which is uniform over a step.
float int8_variance(std::span<const float> group);

// Of a running sum of that many terms, as a share of the mean square of its partial sums.
float summing_variance(Precision sums, size_t terms);

}  // namespace triga::verify
