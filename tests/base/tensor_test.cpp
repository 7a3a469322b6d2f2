#include "base/tensor.h"

#include "base/arithmetic.h"
#include "support/refusal.h"

namespace triga::test {
namespace {

TEST(Tensor, RowsAreAllAxesButTheLast) {
  const Tensor tensor = make_tensor("t", DType::kQ4_0, {2, 3, 64}, std::vector<std::byte>(6 * 36));
  EXPECT_EQ(tensor.rows(), 6U);
  EXPECT_EQ(tensor.columns(), 64U);
  EXPECT_EQ(tensor.row_bytes(), 36U);
  EXPECT_EQ(describe(tensor.shape), "[2, 3, 64]");
}

TEST(Tensor, AScalarIsOneRowOfOne) {
  const std::vector<float> value = {2.5F};
  EXPECT_EQ(make_tensor("t", {}, value).to_floats(), value);
}

TEST(DType, NamesParseInEitherCase) {
  for (const DType dtype : kAllDTypes) EXPECT_EQ(parse_dtype(name(dtype)), dtype);
  EXPECT_EQ(parse_dtype("Q6_K"), DType::kQ6_K);
  EXPECT_EQ(parse_dtype("q4"), std::nullopt);
}

TEST(Arithmetic, CheckedFormsStopAtOverflow) {
  constexpr uint64_t kMax = ~uint64_t{0};
  EXPECT_EQ(ceil_div(kMax, 2), kMax / 2 + 1);
  EXPECT_EQ(checked_add(kMax - 1, 1, "the sum"), kMax);
  EXPECT_EQ(checked_mul(kMax / 3, 3, "the product"), kMax);
  EXPECT_THAT(refusal(ErrorKind::kLimitExceeded, [] { checked_add(kMax, 1, "the sum"); }),
              HasSubstr("the sum"));
  EXPECT_THAT(refusal(ErrorKind::kLimitExceeded, [] { checked_mul(kMax, 2, "the size"); }),
              HasSubstr("the size"));
}

}  // namespace
}  // namespace triga::test
