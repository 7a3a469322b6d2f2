#include "graph/work.h"

#include <vector>

#include <gtest/gtest.h>

namespace triga {
namespace {

Work work(const Node& node, const std::vector<BatchSequence>& sequences, size_t outputs = 0,
          DType kv_dtype = DType::kF16) {
  const std::vector<TokenId> tokens(sequences.back().first_row + sequences.back().rows);
  const std::vector<uint32_t> output_rows(outputs);
  return work_of(node, {tokens, {}, sequences, output_rows}, kv_dtype);
}

Node linear(DType dtype, Rows rows = Rows::kTokens) {
  const Tensor stored{.dtype = DType::kF32, .shape = {10, 64}};
  return {.op = op::Linear{{stored, dtype}}, .rows = rows, .width = 10};
}

Node attention(size_t window) {
  return {.op = op::PagedAttention{.heads = 4, .kv_heads = 2, .head_dim = 8, .window = window}, .width = 32};
}

TEST(Work, ALinearReadsItsWeightsOnceAndMultipliesInTheFormatThatIsHeld) {
  const std::vector<BatchSequence> three = {{.rows = 3}};
  EXPECT_EQ(work(linear(DType::kQ4_0), three), (Work{.weight_bytes = 20 * 18, .int8_operations = 3840}));
  EXPECT_EQ(work(linear(DType::kBF16), three), (Work{.weight_bytes = 1280, .bf16_operations = 3840}));
  EXPECT_EQ(work(linear(DType::kF16), three), (Work{.weight_bytes = 1280, .f32_operations = 3840}));
}

TEST(Work, TheHeadWorksOnlyForTheRowsThatNeedLogits) {
  const Node head = linear(DType::kF32, Rows::kOutputs);
  EXPECT_EQ(work(head, {{.rows = 3}}, 1), (Work{.weight_bytes = 2560, .f32_operations = 1280}));
  EXPECT_EQ(work(head, {{.rows = 3}}, 0), Work{});
}

TEST(Work, AttentionCountsWhatEachTokenSees) {
  constexpr uint64_t kSlotBytes = 2 * 2 * 8 * 2;
  constexpr uint64_t kPairOperations = 2 * 2 * 4 * 8;
  const std::vector<BatchSequence> batch = {{.rows = 3}, {.first_row = 3, .rows = 2, .cached = 10}};
  EXPECT_EQ(work(attention(0), batch), (Work{.kv_bytes = (3 + 12) * kSlotBytes,
                                             .f32_operations = (1 + 2 + 3 + 11 + 12) * kPairOperations}));
  EXPECT_EQ(work(attention(2), batch), (Work{.kv_bytes = (3 + 3) * kSlotBytes,
                                             .f32_operations = (1 + 2 + 2 + 2 + 2) * kPairOperations}));
  EXPECT_EQ(work(attention(0), batch, 0, DType::kF32).kv_bytes, 2 * 15 * kSlotBytes);
}

}  // namespace
}  // namespace triga
