#include "base/float16.h"

#include <cmath>
#include <limits>

#include <gtest/gtest.h>

namespace triga {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr uint16_t kSign = 0x8000;

struct Format {
  const char* name;
  int fraction_bits;
  int bias;
  float (*widen)(uint16_t);
  uint16_t (*narrow)(float);

  uint16_t infinity() const { return static_cast<uint16_t>((2 * bias + 1) << fraction_bits); }

  // IEEE 754's definition, for a positive value. Infinity's bits give the power of two that it rounds as.
  double value(uint16_t bits) const {
    const int exponent = bits >> fraction_bits;
    const double fraction = std::ldexp(bits & ((1 << fraction_bits) - 1), -fraction_bits);
    return exponent == 0 ? std::ldexp(fraction, 1 - bias) : std::ldexp(1 + fraction, exponent - bias);
  }
};

std::ostream& operator<<(std::ostream& out, const Format& format) { return out << format.name; }

class Float16 : public ::testing::TestWithParam<Format> {};

INSTANTIATE_TEST_SUITE_P(Formats, Float16,
                         ::testing::Values(Format{"f16", 10, 15, f16_to_float, float_to_f16},
                                           Format{"bf16", 7, 127, bf16_to_float, float_to_bf16}),
                         ::testing::PrintToStringParamName());

TEST_P(Float16, EveryFiniteValueWidensExactlyAndNarrowsBack) {
  const Format& format = GetParam();
  for (uint16_t bits = 0; bits < format.infinity(); ++bits) {
    ASSERT_EQ(format.widen(bits), format.value(bits)) << bits;
    ASSERT_EQ(format.widen(bits | kSign), -format.value(bits)) << bits;
    ASSERT_EQ(format.narrow(format.widen(bits)), bits);
    ASSERT_EQ(format.narrow(format.widen(bits | kSign)), bits | kSign);
  }
}

TEST_P(Float16, RoundsToNearestEvenAtEveryBoundary) {
  const Format& format = GetParam();
  for (uint16_t below = 0; below < format.infinity(); ++below) {
    const uint16_t above = below + 1;
    const uint16_t even = below % 2 == 0 ? below : above;
    const auto middle = static_cast<float>((format.value(below) + format.value(above)) / 2);
    ASSERT_EQ(format.narrow(std::nextafter(middle, 0.F)), below);
    ASSERT_EQ(format.narrow(std::nextafter(middle, kInfinity)), above);
    ASSERT_EQ(format.narrow(middle), even);
    ASSERT_EQ(format.narrow(-middle), even | kSign);
  }
}

TEST_P(Float16, KeepsInfinitiesAndNaNs) {
  const Format& format = GetParam();
  EXPECT_EQ(format.widen(format.infinity() | kSign), -kInfinity);
  EXPECT_EQ(format.narrow(kInfinity), format.infinity());
  EXPECT_EQ(format.narrow(std::numeric_limits<float>::max()), format.infinity());
  for (uint16_t bits = format.infinity() + 1; bits < kSign; ++bits) {
    ASSERT_TRUE(std::isnan(format.widen(bits))) << bits;
  }
  // Plain rounding would turn the first into infinity and the last into zero.
  for (const uint32_t nan : {0x7f800001U, 0x7fc00000U, 0xffffffffU}) {
    EXPECT_TRUE(std::isnan(format.widen(format.narrow(std::bit_cast<float>(nan))))) << nan;
  }
}

}  // namespace
}  // namespace triga
