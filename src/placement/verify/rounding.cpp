#include "placement/verify/rounding.h"

#include <algorithm>
#include <cmath>

namespace triga::verify {
namespace {

// Added to every variance. It keeps their products clear of f32's own subnormals.
constexpr float kLeastVariance = 1e-24F;
// Below this, a device may flush an F16 to zero.
constexpr float kLeastNormalF16 = 0x1p-14F;

float unit_roundoff(Precision precision) {
  if (precision == Precision::kF32) return 0x1p-24F;
  return precision == Precision::kBF16 ? 0x1p-8F : 0x1p-11F;
}

}  // namespace

float relative_variance(Precision precision) {
  return square(precision == Precision::kF32 ? 0x1p-18F : unit_roundoff(precision));
}

size_t int8_group(Precision precision, size_t row_size) {
  if (precision == Precision::kInt8Blocks) return 32;
  return precision == Precision::kInt8Rows ? row_size : 0;
}

float int8_variance(std::span<const float> group) {
  float peak = 0;
  for (const float value : group) peak = std::max(peak, std::abs(value));
  return square(peak / 127) / 12;
}

void add_rounding(std::span<const float> row, Precision precision, std::span<float> variances) {
  const float share = relative_variance(precision);
  const float flushed = precision == Precision::kF16 ? kLeastNormalF16 : 0;
  for (size_t i = 0; i < row.size(); ++i)
    variances[i] += square(row[i]) * (std::abs(row[i]) < flushed ? 1 : share) + kLeastVariance;

  const size_t group = int8_group(precision, row.size());
  for (size_t first = 0; group != 0 && first < row.size(); first += group) {
    const size_t count = std::min(group, row.size() - first);
    const float variance = int8_variance(row.subspan(first, count));
    for (float& total : variances.subspan(first, count)) total += variance;
  }
}

float summing_variance(Precision sums, size_t terms) {
  return static_cast<float>(terms) * square(unit_roundoff(sums)) / 3;
}

}  // namespace triga::verify
