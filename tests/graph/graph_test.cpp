#include <string>
#include <utility>
#include <vector>

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "base/quantize.h"
#include "graph/builder.h"
#include "graph/memory_plan.h"
#include "support/refusal.h"

namespace triga::test {
namespace {

op::Linear zeros(size_t rows, size_t columns) {
  return {{make_tensor("w", {rows, columns}, std::vector<float>(rows * columns))}};
}

TEST(Builder, AnErrorNamesTheNodeAndBothSizes) {
  Builder g;
  const Value x = g.input("x", 8);
  const auto layer = g.scope("layers.3");
  const auto attention = g.scope("attn");
  EXPECT_EQ(refusal(ErrorKind::kInvalidArgument, [&] { g.linear("q_proj", x, zeros(4, 6)); }),
            "layers.3.attn.q_proj: needs a width of 6, and x has 8");
  EXPECT_THAT(refusal(ErrorKind::kInvalidArgument, [&] { g.rms_norm("q_norm", x, {{1, 1, 1}}); }),
              AllOf(HasSubstr("q_norm"), HasSubstr("8"), HasSubstr("3")));
}

TEST(Weight, ConvertsRowsAndRefusesWhatDoesNotFit) {
  const Weight weight{make_tensor("w", {3, 1}, std::vector<float>{1, 0.5F, 1e6F}), DType::kF16};
  std::vector<std::byte> scratch;
  std::vector<float> values(2);
  dequantize(DType::kF16, weight.read(0, 2, scratch).data(), values);
  EXPECT_EQ(values, (std::vector<float>{1, 0.5F}));
  EXPECT_THAT(refusal(ErrorKind::kInvalidArgument, [&] { weight.read(1, 2, scratch); }),
              AllOf(HasSubstr("f16"), HasSubstr("row 2")));
}

TEST(MemoryPlan, AChainNeedsTwoBuffersHoweverLong) {
  Builder g;
  Value x = g.input("x", 32);
  std::vector<Segment> steps;
  for (size_t i = 1; i <= 20; ++i) {
    x = g.add(std::to_string(i), x, x);
    steps.push_back({i, i + 1});
  }
  EXPECT_EQ(plan_memory(std::move(g).finish(x), steps).size, 64);
}

RC_GTEST_PROP(MemoryPlan, ValuesNeededTogetherNeverOverlap, ()) {
  Builder g;
  std::vector<size_t> widths = {5};
  Value last = g.input("x", widths[0]);
  std::vector<Segment> steps;
  std::vector<size_t> step_of = {0};
  for (size_t i = 1, count = *rc::gen::inRange<size_t>(2, 40); i < count; ++i) {
    const size_t input = *rc::gen::inRange<size_t>(0, i);
    widths.push_back(*rc::gen::inRange<size_t>(1, 70));
    last = g.linear(std::to_string(i), {input}, zeros(widths.back(), widths[input]));
    if (steps.empty() || *rc::gen::arbitrary<bool>()) steps.push_back({i, i});
    ++steps.back().end;
    step_of.push_back(steps.size() - 1);
  }
  const Graph graph = std::move(g).finish(last);
  const MemoryPlan plan = plan_memory(graph, steps);

  for (size_t a = 1; a + 1 < graph.nodes.size(); ++a) {
    const std::vector<size_t>& readers = graph.nodes[a].readers;
    const size_t needed_until = step_of[readers.empty() ? a : readers.back()];
    RC_ASSERT(plan.offsets[a].has_value() == (readers.empty() || needed_until > step_of[a]));
    if (!plan.offsets[a]) continue;
    RC_ASSERT(*plan.offsets[a] + widths[a] <= plan.size);
    for (size_t b = a + 1; b < graph.nodes.size() && step_of[b] <= needed_until; ++b) {
      if (!plan.offsets[b]) continue;
      RC_ASSERT(*plan.offsets[a] + widths[a] <= *plan.offsets[b] ||
                *plan.offsets[b] + widths[b] <= *plan.offsets[a]);
    }
  }
}

}  // namespace
}  // namespace triga::test
