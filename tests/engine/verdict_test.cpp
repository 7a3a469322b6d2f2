#include "diagnose/verdict.h"

#include <gmock/gmock.h>

namespace triga {
namespace {

using ::testing::HasSubstr;

constexpr DeviceLimits kLimits{
    .bandwidth = 22e9, .int8_peak = 800e9, .bf16_peak = 400e9, .f32_peak = 100e9, .cache_bytes = 32'000'000};
constexpr uint64_t kBillion = 1'000'000'000;

std::string verdict(const Work& work, double seconds, size_t batches = 1) {
  return describe_verdict({.name = "decode", .batches = batches, .steps = {{.cost = {1, seconds, work}}}},
                          kLimits);
}

TEST(Verdict, NamesTheLimitThatTakesLonger) {
  EXPECT_EQ(
      verdict({.weight_bytes = 15 * kBillion, .kv_bytes = 5 * kBillion, .int8_operations = kBillion}, 1),
      "decode: bound by memory, 91% of 22 GB/s");
}

TEST(Verdict, EachTypeOfOperationRunsAtItsOwnPeak) {
  const Work a_second_of_each{.weight_bytes = kBillion,
                              .int8_operations = 800 * kBillion,
                              .bf16_operations = 400 * kBillion,
                              .f32_operations = 100 * kBillion};
  EXPECT_EQ(verdict(a_second_of_each, 4), "decode: bound by arithmetic, 75% of 433 GOP/s");
}

TEST(Verdict, SaysWhyALimitWasPassed) {
  const Work work{.weight_bytes = 44 * kBillion};
  EXPECT_THAT(verdict(work, 1, 2000), HasSubstr("200% of 22 GB/s. That is over 100% because the model fits"));
  EXPECT_THAT(verdict(work, 1, 100), HasSubstr("part of the model stayed in the cache, or"));
}

}  // namespace
}  // namespace triga
