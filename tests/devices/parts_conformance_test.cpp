// Steps that are larger than a program was compiled for. A device may run them in parts, but must not part
// rows that read each other.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "devices/rig.h"
#include "support/random_tensor.h"

namespace triga::test {
namespace {

class LargeSteps : public ::testing::TestWithParam<std::string> {
 protected:
  static constexpr size_t kWidth = 32;

  Value linear(Builder& g, std::string_view name, Value x) {
    const Tensor weight = random_tensor(random, DType::kF16, {kWidth, kWidth}, 1 / std::sqrt(float{kWidth}));
    return g.linear(name, x, {{weight}, random_floats(random, kWidth, 0.3F)});
  }

  // Attention, and then an MLP as Whisper's for the wanted rows.
  Graph decoder() {
    Builder g;
    const Value x = g.input("x", kWidth);
    Value y = g.select_outputs("outputs", g.paged_attention("attend", x, x, x, {2, 2, kWidth / 2, 0, 0.05F}));
    y = g.layer_norm("norm", y, {Floats(kWidth, 0.9F), random_floats(random, kWidth, 0.1F), 1e-6F});
    y = linear(g, "down", g.gelu("act", linear(g, "up", y)));
    return std::move(g).finish(y);
  }

  // Every row is wanted.
  TestBatch text_step(size_t rows, size_t cached, SlotRange two_way = {}) const {
    TestBatch batch = TestBatch().add(rows, cached, blocks);
    batch.sequences[0].two_way = two_way;
    batch.output_rows.resize(rows);
    std::iota(batch.output_rows.begin(), batch.output_rows.end(), 0);
    return batch;
  }

  // The graph has one input. Each of its nodes adds about the coarsest rounding of any.
  void expect_conformance(const Graph& graph, const Rig::Options& options,
                          const std::vector<TestBatch>& steps) {
    const NodeUse use{steps.back().token_ids.size(), options.kv};
    if (!takes(device, graph, use)) return;
    Rig rig(device, graph, options);
    Rig reference("reference", graph, options);
    double coarsest = 0;
    for (const Node& node : std::span(graph.nodes).subspan(1)) {
      const Arithmetic declares = rig.device().arithmetic(node, use);
      coarsest = std::max({coarsest, unit(declares.inputs), unit(declares.weights), 8 * unit(declares.sums)});
    }
    for (const TestBatch& batch : steps) {
      const Floats x = random_floats(random, batch.token_ids.size() * kWidth);
      EXPECT_TRUE(rows_within(rig.run(batch, {x}), reference.run(batch, {x}), graph[graph.result()].width,
                              static_cast<double>(graph.nodes.size()) * coarsest))
          << batch.token_ids.size() << " rows";
    }
  }

  const std::string device = GetParam();
  const std::vector<uint32_t> blocks = {3, 1, 4, 0, 2};
  std::mt19937 random{1};
};

TEST_P(LargeSteps, KeepEachSequenceOfDenseAttentionWhole) {
  Builder g;
  const Value x = linear(g, "in", g.input("x", kWidth));
  const Value y = linear(g, "out", g.dense_attention("attend", x, x, x, {2, kWidth / 2, 0.05F}));
  const Graph graph = std::move(g).finish(y);
  const TestBatch several = TestBatch().add(5).add(3).add(90).add(1).add(9).add(9);
  for (const bool invariant : {false, true})
    expect_conformance(graph, {.batch_invariant = invariant, .step_tokens = 16},
                       {TestBatch().add(1), several});
}

// With decode before and after, as a device may have recorded it.
TEST_P(LargeSteps, KeepATwoWaySpanWhole) {
  for (const bool invariant : {false, true}) {
    expect_conformance(
        decoder(),
        {.kv = {DType::kF16, 32},
         .kv_blocks = blocks.size(),
         .batch_invariant = invariant,
         .step_tokens = 8,
         .step_outputs = 3},
        {text_step(1, 0), text_step(20, 1, {6, 12}), text_step(100, 21, {24, 118}), text_step(1, 121)});
  }
}

TEST_P(LargeSteps, WhatSurroundsATwoWaySpanChangesNoBit) {
  if (!promises_invariance(device)) GTEST_SKIP() << "it does not promise that";
  const Graph graph = decoder();
  if (!takes(device, graph, {100})) return;
  const Rig::Options options{.kv_blocks = blocks.size(), .batch_invariant = true};
  const Floats x = random_floats(random, 100 * kWidth);
  const SlotRange two_way{7, 97};

  Rig rig(device, graph, options);
  Floats in_turn;
  for (const SlotRange rows : {SlotRange{0, 7}, two_way, SlotRange{97, 100}}) {
    const TestBatch batch =
        text_step(rows.end - rows.begin, rows.begin, rows == two_way ? rows : SlotRange{});
    const std::span own = std::span(x).subspan(rows.begin * kWidth, batch.token_ids.size() * kWidth);
    std::ranges::copy(rig.run(batch, {Floats(own.begin(), own.end())}), std::back_inserter(in_turn));
  }
  EXPECT_EQ(Rig(device, graph, options).run(text_step(100, 0, two_way), {x}), in_turn);
}

TEST_P(LargeSteps, KeepEachMergedRunWhole) {
  for (const op::MergeRows merge : {op::MergeRows{4}, {4, true}, {16}}) {
    Builder g;
    const Value y = g.merge_rows("y", g.input("x", kWidth), merge);
    TestBatch batch = TestBatch().add(48);
    for (uint32_t row = 0; row < 48; row += merge.count) batch.output_rows.push_back(row);
    expect_conformance(std::move(g).finish(y), {.step_tokens = 10, .step_outputs = 1}, {batch});
  }
}

INSTANTIATE_TEST_SUITE_P(Conformance, LargeSteps, ::testing::ValuesIn(devices_under_test()),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace triga::test
