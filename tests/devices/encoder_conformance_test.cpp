// A small encoder on every device, cut into segments in several ways, against the reference.
#include <algorithm>
#include <cmath>
#include <utility>

#include "devices/rig.h"
#include "support/random_tensor.h"

namespace triga::test {
namespace {

class Encoders : public ::testing::TestWithParam<std::string> {
 protected:
  static constexpr size_t kPatch = 108;
  static constexpr size_t kWidth = 64;
  static constexpr size_t kMostRows = 68;
  static constexpr size_t kMerged = 4;
  static constexpr size_t kResultWidth = 2 * kWidth;
  static constexpr size_t kProductsInARow = 10;

  // Two inputs, learned positions, a layer with RoPE on two axes and one without, and both kinds of merging.
  static Graph encoder(DType dtype) {
    std::mt19937 random(1);
    Builder g;
    const auto linear = [&](std::string_view name, Value x, size_t rows, size_t columns) {
      const DType format = columns % info(dtype).block_values == 0 ? dtype : DType::kF16;
      const Tensor weight =
          random_tensor(random, format, {rows, columns}, 1 / std::sqrt(static_cast<float>(columns)));
      return g.linear(name, x, {{weight}, random_floats(random, rows, 0.3F)});
    };
    const auto norm = [&](std::string_view name, Value x) {
      return g.layer_norm(name, x, {Floats(kWidth, 0.9F), random_floats(random, kWidth, 0.1F), 1e-6F});
    };
    op::RopeAngles turns;
    for (uint8_t i = 0; i < 16; ++i) {
      turns.frequencies.push_back(std::pow(0.5F, static_cast<float>(i % 8)));
      turns.axes.push_back(1 + i / 8);
    }

    const Value patches = g.input("patches", kPatch);
    const Value shares = g.input("shares", kWidth);
    const Value angles = g.rope_angles("angles", turns);
    const Value places = g.embed("places", {{random_tensor(random, DType::kF16, {kMostRows, kWidth})}});
    const Value weighted = g.multiply("weighted", places, shares);
    Value x = g.add("placed", g.gelu("patch_act", linear("patch", patches, kWidth, kPatch)), weighted);
    for (const bool is_first : {true, false}) {
      const auto scope = g.scope(is_first ? "0" : "1");
      const Value in = norm("attn_norm", x);
      Value q = linear("q", in, kWidth, kWidth);
      Value k = linear("k", in, kWidth, kWidth);
      const Value v = linear("v", in, kWidth, kWidth);
      if (is_first) {
        q = g.rope("q_rope", q, angles, {32});
        k = g.rope("k_rope", k, angles, {32});
      }
      x = g.add("attn_add", x,
                linear("o", g.dense_attention("attend", q, k, v, {2, 32, 0.18F}), kWidth, kWidth));
      const Value up = linear("up", norm("mlp_norm", x), 96, kWidth);
      x = g.add("mlp_add", x,
                linear("down", is_first ? g.gelu_tanh("act", up) : g.gelu("act", up), kWidth, 96));
    }
    x = norm("norm", x);
    const Value projected = linear("project", g.merge_rows("joined", x, {kMerged}), kWidth, kMerged * kWidth);
    const Value y = g.concat("y", {projected, g.merge_rows("pooled", x, {kMerged, true})});
    return std::move(g).finish(y);
  }

  // Pieces of two sizes, one of them twice. Gives all their rows.
  static Floats encode(Rig& rig) {
    std::mt19937 random(2);
    Floats results;
    for (const size_t rows : {kMostRows, size_t{12}, size_t{12}}) {
      TestBatch batch = TestBatch().add(rows);
      for (uint32_t row = 0; row < rows; ++row) {
        batch.token_ids[row] = static_cast<TokenId>(random() % kMostRows);
        batch.axis_positions.insert(batch.axis_positions.end(), {0, row / 6, row % 6});
        if (row % kMerged == 0) batch.output_rows.push_back(row);
      }
      const std::vector<Floats> inputs = {random_floats(random, rows * kPatch),
                                          random_floats(random, rows * kWidth)};
      std::ranges::copy(rig.run(batch, inputs), std::back_inserter(results));
    }
    return results;
  }

  const std::string device = GetParam();
};

TEST_P(Encoders, AnEncoderIsRightHoweverItIsCut) {
  for (const DType dtype : {DType::kF32, DType::kBF16, DType::kQ8_0}) {
    const Graph graph = encoder(dtype);
    if (!takes(device, graph, {kMostRows})) continue;
    Rig reference("reference", graph);
    const Floats expected = encode(reference);

    // Each product in a row adds about the coarsest rounding of any node.
    const std::unique_ptr<Device> opened = open_test_device(device);
    double coarsest = 0;
    for (size_t node = graph.body().begin; node < graph.nodes.size(); ++node) {
      const Arithmetic declares = opened->arithmetic(graph.nodes[node], {kMostRows});
      coarsest = std::max({coarsest, unit(declares.inputs), unit(declares.weights), 8 * unit(declares.sums)});
    }
    for (const auto& [leg_nodes, fuse] : {std::pair{SIZE_MAX, true}, {SIZE_MAX, false}, {5, true}}) {
      Rig rig(device, graph, {.fuse = fuse, .leg_nodes = leg_nodes});
      EXPECT_TRUE(rows_within(encode(rig), expected, kResultWidth, kProductsInARow * coarsest))
          << name(dtype) << ", " << leg_nodes << ", " << fuse;
    }
  }
}

TEST_P(Encoders, NeitherFusionNorThreadsChangeABit) {
  if (!promises_invariance(device)) GTEST_SKIP() << "it does not promise that";
  const Graph graph = encoder(DType::kBF16);
  if (!takes(device, graph, {kMostRows})) return;
  Rig fused(device, graph, {.threads = 3, .batch_invariant = true});
  Rig apart(device, graph, {.threads = 1, .fuse = false, .batch_invariant = true});
  EXPECT_EQ(encode(fused), encode(apart));
}

INSTANTIATE_TEST_SUITE_P(Conformance, Encoders, ::testing::ValuesIn(devices_under_test()),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace triga::test
