// The ops that work row by row, on every device, against the reference.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <utility>

#include "devices/rig.h"
#include "support/random_tensor.h"

namespace triga::test {
namespace {

class RowOps : public ::testing::TestWithParam<std::string> {
 protected:
  struct Results {
    Floats actual;
    Floats expected;
    Arithmetic declares;
  };

  // Empty if the device refuses the graph.
  std::optional<Results> run(Value result, const TestBatch& batch, const std::vector<Floats>& inputs) {
    const Graph graph = std::exchange(g, {}).finish(result);
    if (!takes(GetParam(), graph, {batch.token_ids.size()})) return std::nullopt;
    return Results{Rig(GetParam(), graph).run(batch, inputs), Rig("reference", graph).run(batch, inputs),
                   declared(GetParam(), graph)};
  }

  // Of values up to 1: two products and their sum, after four roundings of each angle's sine. An angle that
  // is not worked out as ours is, is off by a few roundings of its own size.
  static double rope_bound(const Arithmetic& declares, double largest_angle) {
    const double angle = declares.inputs == Precision::kF32 ? 0 : 4 * kEpsilon * largest_angle;
    return 6 * kEpsilon + 2 * (4 * unit(declares.inputs) + angle);
  }

  struct GateSizes {
    double factor;     // of the sigmoid, beside the second input
    double roundings;  // of the result, from the sigmoid's argument
  };

  void expect_gate(Value (Builder::*op)(std::string_view, Value, Value), GateSizes (*sizes)(double gate)) {
    Floats gates = {0, -1e30F, 1e30F, 1e-30F, 88.5F, -200};
    for (int i = -8000; i <= 8000; i += 7) gates.push_back(static_cast<float>(i) / 100);
    const Value gate = g.input("gate", gates.size());
    const Value y = (g.*op)("y", gate, g.input("up", gates.size()));
    const Floats ups = random_floats(random, gates.size());
    const auto results = run(y, TestBatch().add(1), {gates, ups});
    if (!results) return;
    const auto& [actual, expected, declares] = *results;
    const bool is_accelerator = open_test_device(GetParam())->info().is_accelerator();
    std::vector<double> bounds = rounding_bounds(expected, 10);  // 6 for exp, 3 after it, 1 in the reference
    for (size_t i = 0; i < bounds.size(); ++i) {
      const auto [factor, roundings] = sizes(gates[i]);
      bounds[i] += roundings * kEpsilon * std::abs(expected[i]);
      // Its sigmoid is good to a few roundings of 1, not of the sigmoid's own size.
      if (is_accelerator) bounds[i] += 4 * unit(declares.inputs) * std::abs(factor * ups[i]);
    }
    EXPECT_TRUE(within(actual, expected, bounds));
  }

  // The input's rounding passes at the function's slope, and the factor of x is good to a few roundings of 1.
  // Unless it works in F16, that is close enough to tell each form of GELU from the others.
  void expect_gelu(bool is_tanh) {
    Floats x = {0, 1e-3F, -40, 40, -6e4F, 6e4F};
    if (runs_our_kernels(GetParam())) x.insert(x.end(), {1e-30F, -1e30F, 1e30F});
    for (int i = -1200; i <= 1200; i += 3) x.push_back(static_cast<float>(i) / 100);
    const TestBatch batch = TestBatch().add(1);
    const auto build = [&](bool tanh) {
      const Value input = g.input("x", x.size());
      return tanh ? g.gelu_tanh("y", input) : g.gelu("y", input);
    };
    const auto results = run(build(is_tanh), batch, {x});
    if (!results) return;
    const auto& [actual, expected, declares] = *results;
    std::vector<double> bounds;
    Floats quick;
    for (size_t i = 0; i < x.size(); ++i) {
      const double size = std::abs(x[i]);
      const double slope = std::erfc(-x[i] / std::sqrt(2)) / 2 + 0.4 * size * std::exp(-size * size / 2);
      const double of_sums = declares.sums == Precision::kF32 ? 8 * kEpsilon : 2 * unit(declares.sums);
      const double subnormal = declares.inputs == Precision::kF16 ? 0x1p-24 : 0;
      bounds.push_back(unit(declares.inputs) * (slope * size + std::abs(expected[i])) + of_sums * size +
                       subnormal);
      quick.push_back(static_cast<float>(x[i] / (1 + std::exp(-1.702 * x[i]))));
    }
    EXPECT_TRUE(within(actual, expected, bounds));
    EXPECT_FALSE(within(actual, quick, bounds));
    if (declares.sums != Precision::kF32) return;
    const Value other = build(!is_tanh);
    const Graph graph = std::exchange(g, {}).finish(other);
    EXPECT_FALSE(within(actual, Rig("reference", graph).run(batch, {x}), bounds));
  }

  Builder g;
  std::mt19937 random{1};
};

TEST_P(RowOps, RmsNormOverRowsAndOverHeads) {
  for (const auto& [width, size] : {std::pair<size_t, size_t>{1, 1}, {77, 77}, {1024, 1024}, {120, 40}}) {
    for (const float deviation : {1e-4F, 1.0F, 1e6F}) {
      const Value y = g.rms_norm("y", g.input("x", width), {random_floats(random, size), 1e-5F});
      const auto results = run(y, TestBatch().add(19), {random_floats(random, 19 * width, deviation)});
      if (!results) continue;
      const auto& [actual, expected, declares] = *results;
      // The root halves the sum's roundings; five more follow it.
      EXPECT_TRUE(within(actual, expected, rounding_bounds(expected, static_cast<double>(size) / 2 + 6)));
    }
  }
}

TEST_P(RowOps, RmsNormDoesNotTurnAnOverflowIntoZeros) {
  if (!runs_our_kernels(GetParam())) GTEST_SKIP() << "only our own kernels promise that";
  const Value y = g.rms_norm("y", g.input("x", 3), {{1, 1, 1}, 1e-5F});
  const auto results = run(y, TestBatch().add(1), {{1e30F, 1e30F, 1e30F}});
  if (!results) return;
  const auto& [actual, expected, declares] = *results;
  EXPECT_TRUE(std::isnan(actual[0]) || actual[0] == expected[0]);
}

// A variance taken as mean(x^2) - mean(x)^2 fails with the large mean.
TEST_P(RowOps, LayerNormWithAnyMeanAndDeviation) {
  constexpr size_t kRows = 7;
  for (const size_t width : {1, 77, 384, 1152}) {
    for (const auto& [mean, deviation] :
         {std::pair{0.0F, 1.0F}, {1e-4F, 1e-4F}, {3e5F, 1e6F}, {-2000.0F, 1.0F}}) {
      const op::LayerNorm op{random_floats(random, width), random_floats(random, width), 1e-6F};
      Floats x = random_floats(random, kRows * width, deviation);
      for (float& value : x) value += mean;
      const auto results = run(g.layer_norm("y", g.input("x", width), op), TestBatch().add(kRows), {x});
      if (!results) continue;
      const auto& [actual, expected, declares] = *results;
      // The roundings of the two sums add up as a random walk does. The mean's move every value.
      const double share = (std::sqrt(width) + 4) * unit(declares.sums) + unit(declares.inputs);
      const double shift = width == 1 ? 0 : (std::abs(mean) + deviation) / std::hypot(deviation, 1e-3);
      std::vector<double> bounds;
      bounds.reserve(expected.size());
      for (size_t i = 0; i < expected.size(); ++i) {
        bounds.push_back(share * (shift * std::abs(op.scale[i % width]) + std::abs(expected[i]) +
                                  std::abs(op.bias[i % width])));
      }
      EXPECT_TRUE(within(actual, expected, bounds)) << width << " values around " << mean;
    }
  }
}

TEST_P(RowOps, GeluIsTheExactForm) { expect_gelu(false); }

TEST_P(RowOps, GeluTanhIsTheTanhForm) { expect_gelu(true); }

TEST_P(RowOps, RopeAnglesOnThreeAxes) {
  for (const bool has_axes : {true, false}) {
    TestBatch batch = TestBatch().add(3, 7).add(4, 900);
    while (has_axes && batch.axis_positions.size() < 7 * kPositionAxes)
      batch.axis_positions.push_back(random() % 1000);
    const Value angles = g.rope_angles("angles", {{1, 0.5F, 0.3F, 0.1F, 1e-3F}, 1, {0, 1, 2, 2, 0}});
    const auto results = run(angles, batch, {});
    if (!results) continue;
    EXPECT_TRUE(within(results->actual, results->expected, rounding_bounds(results->expected, 4)));
  }
}

// The axes take turns, or each has a section. A step may give no axes, and a node may take none.
TEST_P(RowOps, RopeByPositionsOnThreeAxes) {
  constexpr size_t kTokens = 7;
  constexpr size_t kMostPosition = 100;
  enum Axes { kTurns, kSections, kTurnsInText, kNone };
  for (const Axes axes : {kTurns, kSections, kTurnsInText, kNone}) {
    const size_t head_dim = axes == kSections ? 72 : 128;
    op::RopeAngles angles;
    for (size_t i = 0; i < (axes == kSections ? 36 : 32); ++i) {
      angles.frequencies.push_back(std::pow(0.8F, static_cast<float>(i % 18)));
      if (axes != kNone) angles.axes.push_back(axes == kSections ? 1 + i / 18 : i < 30 ? i % 3 : 0);
    }
    TestBatch batch = TestBatch().add(2).add(kTokens - 2, 50);
    while (axes != kTurnsInText && batch.axis_positions.size() < kTokens * kPositionAxes)
      batch.axis_positions.push_back(random() % kMostPosition);
    const Value x = g.input("x", 2 * head_dim);
    const Value y = g.rope("y", x, g.rope_angles("angles", angles), {head_dim});
    Floats input = random_floats(random, kTokens * 2 * head_dim);
    std::ranges::transform(input, input.begin(), [](float v) { return std::sin(v); });
    const auto results = run(y, batch, {input});
    if (!results) continue;
    const auto& [actual, expected, declares] = *results;
    EXPECT_TRUE(within(actual, expected, std::vector(expected.size(), rope_bound(declares, kMostPosition))))
        << axes;
  }
}

TEST_P(RowOps, EmbedByPositionIgnoresTheIds) {
  const Value y = g.embed("y", {{random_tensor(random, DType::kF16, {48, 64})}, true});
  TestBatch batch = TestBatch().add(5).add(3, 1500);
  std::ranges::fill(batch.token_ids, 50'000);
  std::iota(batch.positions.begin() + 5, batch.positions.end(), 45);
  const auto results = run(y, batch, {});
  EXPECT_TRUE(!results || results->actual == results->expected);
}

TEST_P(RowOps, ConcatIsExact) {
  for (const std::vector<size_t>& widths : {std::vector<size_t>{64, 64},
                                            {5, 32},
                                            {7},
                                            std::vector<size_t>(13, 24),
                                            std::vector<size_t>(64, 40),
                                            {1, 40, 3, 16}}) {
    std::vector<Value> parts;
    std::vector<Floats> inputs;
    for (const size_t width : widths) {
      parts.push_back(g.input(std::to_string(parts.size()), width));
      inputs.push_back(random_floats(random, 19 * width));
    }
    if (parts.size() == 4) parts.push_back(parts[1]);
    const auto results = run(g.concat("y", parts), TestBatch().add(19), inputs);
    EXPECT_TRUE(!results || results->actual == results->expected) << widths.size() << " inputs";
  }
}

// Rows that are left over, at the end of each sequence, are NaN.
TEST_P(RowOps, MergeRowsJoinsOrAverages) {
  for (const op::MergeRows op : {op::MergeRows{1}, {4}, {16}, {2, true}, {9, true}}) {
    for (const std::vector<size_t>& lengths : {std::vector<size_t>{144}, {37}, {19, 35}}) {
      const size_t width = lengths[0] == 37 ? 37 : 64;
      TestBatch batch;
      Floats x;
      for (const size_t rows : lengths) {
        for (size_t row = 0; row + op.count <= rows; row += op.count)
          batch.output_rows.push_back(batch.token_ids.size() + row);
        batch.add(rows);
        std::ranges::copy(random_floats(random, rows / op.count * op.count * width), std::back_inserter(x));
        x.resize(batch.token_ids.size() * width, NAN);
      }
      const auto results = run(g.merge_rows("y", g.input("x", width), op), batch, {x});
      if (!results) continue;
      const auto& [actual, expected, declares] = *results;
      // A rounding for each row and for the division, of values that are below 5.
      const double bound = op.average ? 5 * static_cast<double>(op.count + 2) * unit(declares.sums) : 0;
      EXPECT_TRUE(within(actual, expected, std::vector(expected.size(), bound)))
          << op.count << " of " << lengths[0];
    }
  }
}

TEST_P(RowOps, AnEncodersOpsMayHaveNoRows) {
  const Value x = g.merge_rows("merged", g.input("x", 16), {2});
  const Value normed = g.layer_norm("norm", x, {Floats(32, 1), Floats(32), 1e-6F});
  const Value y = g.concat("y", {g.gelu("exact", normed), g.gelu_tanh("tanh", normed)});
  const auto results = run(y, TestBatch().add(1), {random_floats(random, 16)});
  EXPECT_TRUE(!results || results->actual.empty());
}

TEST_P(RowOps, RopeAnglesFarIntoTheContext) {
  const Value angles = g.rope_angles("angles", {{1, 0.3F, 1e-3F, 1e-6F, 0}, 1.25F});
  const auto results = run(angles, TestBatch().add(5).add(5, 1'000'000), {});
  if (!results) return;
  const auto& [actual, expected, declares] = *results;
  EXPECT_TRUE(within(actual, expected, rounding_bounds(expected, 4)));
}

TEST_P(RowOps, RopeInBothStylesOnWholeAndPartHeads) {
  for (const bool interleaved : {false, true}) {
    for (const auto& [head_dim, turned] : {std::pair<size_t, size_t>{2, 2}, {64, 64}, {45, 38}}) {
      const Value x = g.input("x", 3 * head_dim);
      const Value y = g.rope("y", x, g.input("angles", turned), {head_dim, interleaved});
      std::vector<Floats> inputs = {random_floats(random, head_dim * 3 * 7),
                                    random_floats(random, 7 * turned)};
      for (Floats& input : inputs)
        std::ranges::transform(input, input.begin(), [](float v) { return std::sin(v); });
      const auto results = run(y, TestBatch().add(7), inputs);
      if (!results) continue;
      const auto& [actual, expected, declares] = *results;
      // Two products of at most 1, and their sum of at most 2 on each side.
      EXPECT_TRUE(within(actual, expected, std::vector(expected.size(), 6 * kEpsilon)));
    }
  }
}

TEST_P(RowOps, RopeByPositionsWithAnyFrequencies) {
  constexpr size_t kTokens = 7;
  constexpr size_t kFirstPosition = 3000;
  constexpr float kMagnitude = 1.25F;
  for (const bool interleaved : {false, true}) {
    for (const auto& [head_dim, turned] : {std::pair<size_t, size_t>{64, 64}, {128, 32}}) {
      Floats frequencies = {0};
      while (frequencies.size() < turned / 2) frequencies.push_back(std::pow(0.7F, random() % 30));
      const Value x = g.input("x", 3 * head_dim);
      const Value y =
          g.rope("y", x, g.rope_angles("angles", {frequencies, kMagnitude}), {head_dim, interleaved});
      Floats input = random_floats(random, kTokens * 3 * head_dim);
      std::ranges::transform(input, input.begin(), [](float v) { return std::sin(v); });
      const auto results = run(y, TestBatch().add(2).add(kTokens - 2, kFirstPosition), {input});
      if (!results) continue;
      const auto& [actual, expected, declares] = *results;
      const double bound = kMagnitude * rope_bound(declares, kFirstPosition + kTokens);
      EXPECT_TRUE(within(actual, expected, std::vector(expected.size(), bound)));
    }
  }
}

TEST_P(RowOps, SwiGluOverTheWholeRangeOfGates) {
  expect_gate(&Builder::swiglu, [](double gate) { return GateSizes{gate, 0}; });
}

// The sigmoid's argument takes five roundings, each of which moves a small sigmoid by that share of the
// argument.
TEST_P(RowOps, GeGluOverTheWholeRangeOfGates) {
  expect_gate(&Builder::geglu, [](double gate) {
    return GateSizes{gate, gate < 0 ? -5 * 1.6 * (gate + 0.045 * gate * gate * gate) : 5};
  });
}

TEST_P(RowOps, SigmoidGateOverTheWholeRangeOfGates) {
  expect_gate(&Builder::sigmoid_gate, [](double) { return GateSizes{1, 0}; });
}

TEST_P(RowOps, MultiplyAndScaleRoundOnce) {
  for (const size_t width : {1, 37, 256}) {
    const Value a = g.input("a", width);
    const Value y = g.scale("y", g.multiply("product", a, g.input("b", width)), -0.22F);
    const auto results = run(y, TestBatch().add(41),
                             {random_floats(random, 41 * width, 1e6F), random_floats(random, 41 * width)});
    if (!results) continue;
    const auto& [actual, expected, declares] = *results;
    EXPECT_TRUE(within(actual, expected, rounding_bounds(expected, 4)));  // two of them in the reference
  }
}

TEST_P(RowOps, SliceIsExact) {
  for (const op::Slice& slice : {op::Slice{96, 0, 96}, {96, 5, 37}, {32, 0, 16}, {32, 16, 16}, {3, 2, 1}}) {
    const Value y = g.slice("y", g.input("x", 96), slice);
    const auto results = run(y, TestBatch().add(19), {random_floats(random, 19 * 96)});
    if (!results) continue;
    EXPECT_EQ(results->actual.size(), 19 * 96 / slice.period * slice.count);
    EXPECT_EQ(results->actual, results->expected);
  }
}

TEST_P(RowOps, GatesScalesAndSlicesMayHaveNoRows) {
  const Value x = g.select_outputs("outputs", g.input("x", 32));
  const Value gated = g.sigmoid_gate("gated", g.geglu("geglu", x, x), g.multiply("square", x, x));
  const Value y = g.slice("y", g.scale("scaled", gated, 2), {8, 1, 3});
  const auto results = run(y, TestBatch().add(3), {random_floats(random, 3 * 32)});
  EXPECT_TRUE(!results || results->actual.empty());
}

TEST_P(RowOps, AddAndSelectAreExact) {
  const Value a = g.input("a", 37);
  const Value y = g.select_outputs("y", g.add("sum", a, g.input("b", 37)));
  TestBatch batch = TestBatch().add(300);
  batch.output_rows = {0, 17, 299};
  const auto results = run(y, batch, {random_floats(random, 300 * 37), random_floats(random, 300 * 37)});
  if (!results) return;
  const auto& [actual, expected, declares] = *results;
  EXPECT_EQ(actual.size(), 3 * 37);
  EXPECT_EQ(actual, expected);
}

INSTANTIATE_TEST_SUITE_P(Conformance, RowOps, ::testing::ValuesIn(devices_under_test()),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace triga::test
