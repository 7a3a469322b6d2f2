// A small decoder on every device, cut into segments in several ways, against the reference.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "devices/rig.h"
#include "platform/pages.h"
#include "support/random_tensor.h"

namespace triga::test {
namespace {

constexpr size_t kHidden = 256;
constexpr size_t kHeadDim = 64;
constexpr size_t kTableRows = 64;
constexpr size_t kLinearsInARow = 9;

// Two layers, of which one has a window; a tied head; a bias; norms over heads.
Graph decoder(DType dtype) {
  std::mt19937 random(1);
  const auto weight = [&](size_t rows, DType format) {
    return Weight{random_tensor(random, format, {rows, kHidden}, 1 / std::sqrt(float{kHidden}))};
  };
  Builder g;
  const auto linear = [&](std::string_view name, Value x, size_t rows, bool biased = false) {
    return g.linear(name, x, {weight(rows, dtype), random_floats(random, biased ? rows : 0)});
  };
  const auto norm = [&](std::string_view name, Value x, size_t size) {
    return g.rms_norm(name, x, {Floats(size, 0.9F), 1e-5F});
  };
  Floats frequencies(kHeadDim / 2);
  for (size_t i = 0; i < frequencies.size(); ++i) frequencies[i] = std::pow(0.6F, static_cast<float>(i));
  const Weight table = weight(kTableRows, DType::kF16);

  const Value angles = g.rope_angles("angles", {frequencies});
  Value x = g.embed("embed", {table});
  for (const size_t window : {0, 6}) {
    const auto scope = g.scope(std::to_string(window));
    const Value in = norm("attn_norm", x, kHidden);
    Value q = linear("q", in, kHidden, true);
    Value k = linear("k", in, kHidden / 2);
    const Value v = linear("v", in, kHidden / 2);
    q = g.rope("q_rope", norm("q_norm", q, kHeadDim), angles, {kHeadDim});
    k = g.rope("k_rope", norm("k_norm", k, kHeadDim), angles, {kHeadDim});
    const Value mixed = g.paged_attention("attend", q, k, v, {4, 2, kHeadDim, window, 0.18F});
    x = g.add("attn_add", x, linear("o", mixed, kHidden));
    if (window != 0) x = g.select_outputs("outputs", x);
    const Value normed = norm("mlp_norm", x, kHidden);
    const Value gate = linear("gate", normed, kHidden);
    const Value up = linear("up", normed, kHidden);
    x = g.add("mlp_add", x, linear("down", g.swiglu("act", gate, up), kHidden));
  }
  const Value logits = g.linear("head", norm("norm", x, kHidden), {table});
  return std::move(g).finish(logits);
}

// Steps of every kind, and of more shapes than a device is likely to keep graphs for. Gives all their logits.
Floats converse(Rig& rig) {
  const std::vector<uint32_t> first = {0, 1};
  const std::vector<uint32_t> second = {3, 2};
  std::vector<TestBatch> steps = {TestBatch().add(12, 0, first),
                                  TestBatch().add(18, 12, first),
                                  TestBatch().add(1, 30, first),
                                  TestBatch().add(1, 31, first),
                                  TestBatch().add(1, 32, first).add(40, 0, second),
                                  TestBatch().add(1, 33, first).add(1, 40, second),
                                  TestBatch().add(1, 34, first),
                                  TestBatch().add(1, 35, first).add(1, 41, second)};
  std::mt19937 random(2);
  Floats logits;
  for (TestBatch& step : steps) {
    for (TokenId& id : step.token_ids) id = static_cast<TokenId>(random() % kTableRows);
    for (const BatchSequence& sequence : step.sequences) {
      if (&step != steps.data()) step.output_rows.push_back(sequence.first_row + sequence.rows - 1);
    }
    std::ranges::copy(rig.run(step, {}), std::back_inserter(logits));
  }
  return logits;
}

double norm_of(const Floats& values) {
  return std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0));
}

class Segments : public ::testing::TestWithParam<std::string> {
 protected:
  const std::string device = GetParam();
};

TEST_P(Segments, ADecoderIsRightHoweverItIsCut) {
  for (const DType dtype : {DType::kF16, DType::kBF16, DType::kQ8_0}) {
    const Graph graph = decoder(dtype);
    const KvFormat kv{DType::kF16, 32};
    if (!takes(device, graph, {1, kv})) continue;
    Rig reference("reference", graph, {kv, 4});
    const Floats expected = converse(reference);

    // Each linear in a row adds about its coarsest rounding; the KV cache is F16 in any case.
    const Node& linear = *std::ranges::find(graph.nodes, "0.q", &Node::name);
    const Arithmetic declares = open_test_device(device)->arithmetic(linear, {});
    const double bound = kLinearsInARow * std::max(unit(declares.inputs), unit(Precision::kF16));
    for (const auto& [leg_nodes, fuse] :
         {std::pair{SIZE_MAX, true}, {SIZE_MAX, false}, {1, true}, {5, true}}) {
      Rig rig(device, graph, {.kv = kv, .kv_blocks = 4, .fuse = fuse, .leg_nodes = leg_nodes});
      Floats errors = converse(rig);
      ASSERT_EQ(errors.size(), expected.size());
      std::ranges::transform(errors, expected, errors.begin(), std::minus());
      EXPECT_LE(norm_of(errors), bound * norm_of(expected))
          << name(dtype) << ", " << leg_nodes << ", " << fuse;
    }
  }
}

// A device with memory of its own runs a step that is larger than it was told in parts.
TEST_P(Segments, AStepMayBeLargerThanPlanned) {
  const Graph graph = decoder(DType::kQ8_0);
  const KvFormat kv{DType::kF16, 32};
  if (!promises_invariance(device)) GTEST_SKIP() << "it does not promise invariance";
  Rig whole(device, graph, {.kv = kv, .kv_blocks = 4, .batch_invariant = true});
  Rig parts(device, graph,
            {.kv = kv, .kv_blocks = 4, .batch_invariant = true, .step_tokens = 7, .step_outputs = 1});
  EXPECT_EQ(converse(parts), converse(whole));
}

// Every way in which a linear may take in the nodes after it, with formats that prepare an input differently.
TEST_P(Segments, FusingMixedFormatsChangesNoBit) {
  if (!promises_invariance(device)) GTEST_SKIP() << "it does not promise invariance";
  std::mt19937 random(1);
  Builder g;
  const auto linear = [&](std::string_view name, Value x, DType dtype) {
    return g.linear(name, x, {{random_tensor(random, dtype, {96, 96}, 0.1F)}, random_floats(random, 96)});
  };
  Value x = g.input("x", 96);
  const Value b = linear("b", x, DType::kQ4_0);
  const Value c = linear("c", x, DType::kF32);
  const Value product = g.multiply("product", linear("v", x, DType::kQ8_0), b);
  x = g.add("add", x, g.scale("scaled", linear("o", product, DType::kQ4_0), 0.22F));
  const Value gate = linear("gate", x, DType::kF16);
  x = g.geglu("act", gate, g.scale("half", linear("up", x, DType::kQ4_1), 0.5F));
  x = g.sigmoid_gate("gated", linear("z", x, DType::kBF16), c);
  x = g.swiglu("y", c, linear("last", x, DType::kQ8_0));
  const Graph graph = std::move(g).finish(x);
  for (const size_t tokens : {1, 101}) {
    if (!takes(device, graph, {tokens})) continue;
    const TestBatch batch = TestBatch().add(tokens);
    const Floats input = random_floats(random, tokens * 96);
    EXPECT_EQ(Rig(device, graph, {.threads = 3, .batch_invariant = true}).run(batch, {input}),
              Rig(device, graph, {.threads = 1, .fuse = false, .batch_invariant = true}).run(batch, {input}));
  }
}

// So that a device cannot pass the suite by refusing all of it.
TEST_P(Segments, EveryDeviceTakesACommonLinear) {
  const Graph graph = decoder(DType::kQ8_0);
  const Value up{
      static_cast<size_t>(std::ranges::find(graph.nodes, "0.up", &Node::name) - graph.nodes.begin())};
  for (const size_t rows : {1, 64}) EXPECT_TRUE(open_test_device(device)->supports(graph, up, {rows}));
}

TEST_P(Segments, AWeightPastTheRangeOfF16IsRightOrRefused) {
  Floats values(64 * 32, 1);
  values[70] = 0x1p17F;
  Builder g;
  const Value x = g.input("x", 32);
  const Value y = g.linear("y", x, {{make_tensor("w", {64, 32}, values), DType::kBF16}});
  const Graph graph = std::move(g).finish(y);
  if (!open_test_device(device)->supports(graph, y, {})) return;
  EXPECT_NEAR(Rig(device, graph).run(TestBatch().add(1), {Floats(32, 1)})[2], 0x1p17, 0x1p10);
}

// The second weight may well get the first one's address, on the host and on the device.
TEST_P(Segments, AFreedWeightIsNotTakenForTheNext) {
  const std::unique_ptr<Device> opened = open_test_device(device);
  for (const float value : {1.0F, 2.0F, 3.0F}) {
    Builder g;
    const Value x = g.input("x", 32);
    const Value y = g.linear("y", x, {{make_tensor("w", {64, 32}, Floats(64 * 32, value)), DType::kF16}});
    const Graph graph = std::move(g).finish(y);
    const std::unique_ptr<Program> program = opened->compile(graph, graph.body(), {});
    const TestBatch batch = TestBatch().add(1);
    Floats input(32, 1);
    Floats result(64);
    const std::vector<float*> boundary = {input.data(), result.data()};
    const Pages workspace(program->workspace_bytes(1) + 1, "a test");
    program->run(batch.view(), {{workspace.data(), workspace.size()}, {}, boundary});
    EXPECT_NEAR(result[63], 32 * value, 0.5);
  }
}

INSTANTIATE_TEST_SUITE_P(Conformance, Segments, ::testing::ValuesIn(devices_under_test()),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace triga::test
