// The ops with recurrent state, on every device, against the reference. A rig's slots start out as NaN.
#include <algorithm>
#include <array>
#include <cmath>
#include <tuple>
#include <utility>

#include "devices/rig.h"
#include "support/random_tensor.h"

namespace triga::test {
namespace {

constexpr std::array<size_t, 3> kLengths = {21, 9, 1};

// For each Input node, a row for each token of one sequence.
using Inputs = std::vector<Floats>;

// How far a sequence's results, and the state after them, may be off.
struct Bounds {
  std::vector<double> results;
  std::vector<double> state;
};

Floats rows_of(const Floats& values, size_t width, size_t first, size_t count) {
  return {values.data() + first * width, values.data() + (first + count) * width};
}

template <class T>
void append(std::vector<T>& to, const std::vector<T>& more) {
  to.insert(to.end(), more.begin(), more.end());
}

// Each tap adds a rounding of the sum of the terms' magnitudes. SiLU's slope is under 1.1, and its sigmoid is
// good to a few roundings of 1.
Bounds bounds_of(const op::ShortConv& op, const Inputs& inputs, const Arithmetic& declares) {
  const Floats& x = inputs[0];
  const size_t width = op.weights.size() / op.taps;
  double share =
      static_cast<double>(op.taps + 2) * unit(declares.sums) + unit(declares.inputs) + unit(declares.weights);
  if (op.silu) share = 1.1 * share + 10 * kEpsilon + 4 * unit(declares.inputs);
  Bounds bounds{.state = std::vector<double>(op.state().floats)};  // which holds the inputs as they were
  for (size_t at = 0; at < x.size(); ++at) {
    double magnitude = op.bias.empty() ? 0 : std::abs(op.bias[at % width]);
    for (size_t back = 0; back < op.taps && back * width <= at; ++back)
      magnitude += std::abs(op.weights[(op.taps - 1 - back) * width + at % width] * x[at - back * width]);
    bounds.results.push_back(share * magnitude);
  }
  return bounds;
}

// The update never lengthens a column of S but by the v that it adds, so errors decay as the column does. A
// token adds roundings of the column's length: key_dim for each of a dot product and a norm, some for the
// factors, and for the decay more by its rate.
Bounds bounds_of(const op::DeltaRule& op, const Inputs& inputs, const Arithmetic& declares) {
  const size_t width = op.value_heads * op.value_dim;
  const size_t tokens = inputs[1].size() / op.value_heads;
  const size_t stride = inputs[0].size() / tokens;
  Bounds bounds{std::vector<double>(tokens * width), std::vector<double>(op.state().floats)};
  for (size_t column = 0; column < width; ++column) {
    const size_t head = column / op.value_dim;
    const double roundings = static_cast<double>(2 * op.key_dim + 24) - 2 * op.decay_rate[head];
    const double share = roundings * unit(declares.sums) + 4 * unit(declares.inputs);
    double length = 0;
    double error = 0;
    for (size_t t = 0; t < tokens; ++t) {
      const double a = double{inputs[1][t * op.value_heads + head]} + op.decay_bias[head];
      const double decay =
          std::exp(op.decay_rate[head] * (std::max(a, 0.0) + std::log1p(std::exp(-std::abs(a)))));
      const double v = std::abs(inputs[0][(t + 1) * stride - width + column]);
      error = decay * error + share * (length + v);
      length = decay * length + v;
      bounds.results[t * width + column] = (error + share * length) / std::sqrt(op.key_dim);
    }
    for (size_t i = 0; i < op.key_dim; ++i)
      bounds.state[(head * op.key_dim + i) * op.value_dim + column % op.value_dim] = error;
  }
  return bounds;
}

// One node with state, and the inputs of three sequences.
struct RecurrentScene {
  Graph graph;
  std::vector<Inputs> sequences;

  RecurrentScene(Builder& g, Value y, std::mt19937& random) : graph(std::move(g).finish(y)) {
    for (const size_t length : kLengths) {
      Inputs& inputs = sequences.emplace_back();
      for (size_t i = 0; i < graph.body().begin; ++i)
        inputs.push_back(random_floats(random, length * graph.nodes[i].width));
    }
  }

  size_t width() const { return graph.nodes.back().width; }
  StatePart part() const { return graph.state_parts()[0]; }

  Bounds bounds(const Inputs& inputs, const Arithmetic& declares) const {
    const Op& op = graph.nodes.back().op;
    if (const auto* conv = std::get_if<op::ShortConv>(&op)) return bounds_of(*conv, inputs, declares);
    return bounds_of(std::get<op::DeltaRule>(op), inputs, declares);
  }

  Floats state_in(const Rig& rig, uint32_t slot) const {
    Floats state(part().floats);
    rig.state().read(part(), slot, state.data());
    return state;
  }

  // which: for each of the batch's sequences, the one of ours whose tokens it has.
  Floats step(Rig& rig, const TestBatch& batch, const std::vector<size_t>& which) const {
    Inputs inputs(graph.body().begin);
    for (size_t s = 0; s < which.size(); ++s) {
      const BatchSequence& sequence = batch.sequences[s];
      for (size_t i = 0; i < inputs.size(); ++i)
        append(inputs[i],
               rows_of(sequences[which[s]][i], graph.nodes[i].width, sequence.cached, sequence.rows));
    }
    return rig.run(batch, inputs);
  }

  // Each sequence's results and then its state, all joined. A step takes up to `chunk` tokens of each
  // sequence. With `moves`, it leaves the state in another slot than it found it in.
  Floats run(const std::string& device, size_t chunk, bool moves, const Rig::Options& options = {}) const {
    Rig rig(device, graph, options);
    std::vector<Floats> results(kLengths.size());
    std::array<uint32_t, 3> slots = {4, 0, 3};
    for (size_t cached = 0; cached < kLengths[0]; cached += chunk) {
      TestBatch batch;
      std::vector<size_t> which;
      for (size_t s = kLengths.size(); s-- != 0;) {  // so that their places in the batch change
        if (cached >= kLengths[s]) continue;
        const uint32_t from = std::exchange(slots[s], moves ? slots[s] ^ 1U : slots[s]);
        batch.add(std::min(chunk, kLengths[s] - cached), cached).with_state(from, slots[s]);
        which.push_back(s);
      }
      const Floats y = step(rig, batch, which);
      for (size_t s = 0; s < which.size(); ++s)
        append(results[which[s]], rows_of(y, width(), batch.sequences[s].first_row, batch.sequences[s].rows));
    }
    Floats joined;
    for (size_t s = 0; s < results.size(); ++s) {
      append(joined, results[s]);
      append(joined, state_in(rig, slots[s]));
    }
    return joined;
  }
};

class Stateful : public ::testing::Test {
 protected:
  RecurrentScene conv(size_t width, size_t taps, bool biased, bool silu) {
    Builder g;
    const op::ShortConv op{taps, random_floats(random, taps * width),
                           random_floats(random, biased ? width : 0), silu};
    const Value y = g.short_conv("y", g.input("x", width), op);
    return {g, y, random};
  }

  // The heads' rates run from a state that lasts to one that is gone in a token.
  RecurrentScene delta_rule(op::DeltaRule op) {
    for (size_t head = 0; head < op.value_heads; ++head)
      op.decay_rate.push_back(std::array{-0.02F, -1.0F, -0.2F, -16.0F}[head % 4]);
    op.decay_bias = random_floats(random, op.value_heads);
    Builder g;
    const Value qkv = g.input("qkv", 2 * op.key_heads * op.key_dim + op.value_heads * op.value_dim);
    const Value a = g.input("a", op.value_heads);
    const Value y = g.delta_rule("y", qkv, a, g.input("b", op.value_heads), op);
    return {g, y, random};
  }

  static void expect_conformance(const std::string& device, const RecurrentScene& scene) {
    if (!takes(device, scene.graph, {kLengths[0]}) || !takes(device, scene.graph, {1})) return;
    std::vector<double> bounds;
    for (const Inputs& inputs : scene.sequences) {
      const Bounds more = scene.bounds(inputs, declared(device, scene.graph, {kLengths[0]}));
      append(bounds, more.results);
      append(bounds, more.state);
    }
    const Floats expected = scene.run("reference", kLengths[0], false);
    for (const auto& [chunk, moves] : {std::pair{kLengths[0], false}, {2, true}, {5, false}}) {
      EXPECT_TRUE(within(scene.run(device, chunk, moves), expected, bounds))
          << "width " << scene.width() << ", state of " << scene.part().floats << ", chunks of " << chunk;
    }
  }

  std::mt19937 random{1};
};

class ShortConv : public Stateful, public ::testing::WithParamInterface<std::string> {};

TEST_P(ShortConv, AnyWidthAndTaps) {
  expect_conformance(GetParam(), conv(64, 3, false, false));
  expect_conformance(GetParam(), conv(128, 4, false, true));
  expect_conformance(GetParam(), conv(1, 2, true, false));
  expect_conformance(GetParam(), conv(533, 4, true, true));
  expect_conformance(GetParam(), conv(37, 11, true, false));
}

TEST_P(ShortConv, ValuesPastTheRangeOfF16AndOfExp) {
  RecurrentScene scene = conv(64, 4, false, true);
  for (float& x : scene.sequences[0][0]) x *= 1e6F;
  expect_conformance(GetParam(), scene);
}

class DeltaRule : public Stateful, public ::testing::WithParamInterface<std::string> {};

TEST_P(DeltaRule, AnyGroupingAndHeadSizes) {
  expect_conformance(GetParam(), delta_rule({1, 1, 128, 128}));
  expect_conformance(GetParam(), delta_rule({2, 4, 32, 32, false}));
  expect_conformance(GetParam(), delta_rule({2, 4, 32, 32, true}));
  expect_conformance(GetParam(), delta_rule({2, 6, 7, 45, true}));
  expect_conformance(GetParam(), delta_rule({3, 3, 20, 1}));
}

TEST_P(DeltaRule, GatesFromShutToWideOpen) {
  constexpr std::array kGates = {-1e30F, -200.0F, -30.0F, -1e-30F, 0.0F, 5.0F, 25.0F, 88.5F, 200.0F, 1e30F};
  RecurrentScene scene = delta_rule({2, 4, 32, 32});
  for (Inputs& inputs : scene.sequences) {
    for (Floats* gates : {&inputs[1], &inputs[2]})
      std::ranges::generate(*gates, [&] { return kGates[random() % kGates.size()]; });
  }
  expect_conformance(GetParam(), scene);
}

// Well above the norm's epsilon the size of q and k is lost, and below it their results shrink.
TEST_P(DeltaRule, KeysAndQueriesOfAnySize) {
  RecurrentScene scene = delta_rule({2, 2, 32, 32});
  Floats& qkv = scene.sequences[0][0];
  for (size_t head = 0; head < qkv.size() / 32; ++head) {
    const float size = head % 6 < 4 ? std::array{0.0F, 1e-4F, 1.0F, 1e6F}[random() % 4] : 1;
    for (float& value : std::span(qkv).subspan(head * 32, 32)) value *= size;
  }
  expect_conformance(GetParam(), scene);
}

// What both ops do with their slots.
class State : public Stateful, public ::testing::WithParamInterface<std::tuple<std::string, std::string>> {
 protected:
  void SetUp() override { takes(device, scene.graph, {kLengths[0]}); }

  // For rows [first, first + count) of the longest sequence.
  ::testing::AssertionResult are_right(const Floats& actual, size_t first, size_t count) const {
    Rig reference("reference", scene.graph);
    const Floats all = scene.step(reference, TestBatch().add(kLengths[0]), {0});
    const std::vector<double> bounds =
        scene.bounds(scene.sequences[0], declared(device, scene.graph)).results;
    return within(actual, rows_of(all, scene.width(), first, count),
                  {bounds.data() + first * scene.width(), bounds.data() + (first + count) * scene.width()});
  }

  const std::string device = std::get<0>(GetParam());
  RecurrentScene scene =
      std::get<1>(GetParam()) == "conv" ? conv(96, 4, true, true) : delta_rule({2, 4, 32, 32});
};

TEST_P(State, TwoSequencesMayGoOnFromASlotThatStaysIntact) {
  Rig rig(device, scene.graph);
  scene.step(rig, TestBatch().add(7).with_state(6, 2), {0});
  const Floats kept = scene.state_in(rig, 2);
  const Floats y = scene.step(rig, TestBatch().add(1, 7).with_state(2, 0).add(6, 7).with_state(2, 5), {0, 0});
  EXPECT_TRUE(are_right(rows_of(y, scene.width(), 0, 1), 7, 1));
  EXPECT_TRUE(are_right(rows_of(y, scene.width(), 1, 6), 7, 6));
  EXPECT_EQ(scene.state_in(rig, 2), kept);
  for (const uint32_t slot : {1, 3, 4, 6, 7})
    EXPECT_TRUE(std::ranges::all_of(scene.state_in(rig, slot), [](float v) { return std::isnan(v); }))
        << slot;
  EXPECT_TRUE(are_right(scene.step(rig, TestBatch().add(1, 8).with_state(0, 0), {0}), 8, 1));
}

TEST_P(State, ASequenceStartsFromZerosBesideOneThatGoesOn) {
  Rig rig(device, scene.graph);
  scene.step(rig, TestBatch().add(4).add(9), {0, 1});
  const Floats y = scene.step(rig, TestBatch().add(3, 4).add(2), {0, 0});
  EXPECT_TRUE(are_right(rows_of(y, scene.width(), 0, 3), 4, 3));
  EXPECT_TRUE(are_right(rows_of(y, scene.width(), 3, 2), 0, 2));
}

TEST_P(State, ItMayBeHandedOverFromAnotherDevice) {
  Rig reference("reference", scene.graph);
  scene.step(reference, TestBatch().add(10), {0});
  const Floats state = scene.state_in(reference, 0);
  Rig rig(device, scene.graph);
  rig.state().write(scene.part(), 7, state.data());
  EXPECT_EQ(scene.state_in(rig, 7), state);
  EXPECT_TRUE(are_right(scene.step(rig, TestBatch().add(4, 10).with_state(7, 7), {0}), 10, 4));
}

TEST_P(State, NanStaysInItsSequence) {
  scene.sequences[1][0][0] = NAN;
  scene.sequences[1][0][64] = NAN;  // of a key
  Rig rig(device, scene.graph);
  const Floats y = scene.step(rig, TestBatch().add(2).add(5), {1, 0});
  EXPECT_TRUE(std::isnan(y[0]) || !runs_our_kernels(device));
  EXPECT_TRUE(are_right(rows_of(y, scene.width(), 2, 5), 0, 5));
}

// A second node's part must not overlap the first's, in any slot.
TEST_P(State, EachNodeHasItsOwnPart) {
  Builder g;
  std::vector<Value> inputs;
  for (size_t i = 0; i < scene.graph.body().begin; ++i)
    inputs.push_back(g.input(scene.graph.nodes[i].name, scene.graph.nodes[i].width));
  const size_t width = scene.graph.nodes[0].width;
  Floats identity(2 * width);
  std::fill_n(&identity[width], width, 1.0F);
  const Value x = g.short_conv("same", inputs[0], {2, identity});
  const Op& op = scene.graph.nodes.back().op;
  const Value y = inputs.size() == 1
                      ? g.short_conv("y", x, std::get<op::ShortConv>(op))
                      : g.delta_rule("y", x, inputs[1], inputs[2], std::get<op::DeltaRule>(op));
  const Graph graph = std::move(g).finish(y);
  if (!takes(device, graph, {8})) return;
  Rig rig(device, graph);
  scene.step(rig, TestBatch().add(5).add(3), {0, 1});
  EXPECT_TRUE(are_right(scene.step(rig, TestBatch().add(3, 5), {0}), 5, 3));
}

TEST_P(State, NeitherChunksNorSlotsNorThreadsChangeABit) {
  if (!promises_invariance(device)) GTEST_SKIP() << "it does not promise that";
  const Floats whole = scene.run(device, kLengths[0], false, {.threads = 1, .batch_invariant = true});
  for (const auto& [chunk, moves] : {std::pair{1, false}, {2, true}, {3, false}, {8, true}})
    EXPECT_EQ(scene.run(device, chunk, moves, {.threads = 3, .batch_invariant = true}), whole) << chunk;
  EXPECT_EQ(scene.run(device, kLengths[0], true, {.batch_invariant = true, .step_tokens = 4}), whole);
}

INSTANTIATE_TEST_SUITE_P(Conformance, ShortConv, ::testing::ValuesIn(devices_under_test()),
                         [](const auto& test) { return test.param; });
INSTANTIATE_TEST_SUITE_P(Conformance, DeltaRule, ::testing::ValuesIn(devices_under_test()),
                         [](const auto& test) { return test.param; });
INSTANTIATE_TEST_SUITE_P(Conformance, State,
                         ::testing::Combine(::testing::ValuesIn(devices_under_test()),
                                            ::testing::Values("conv", "delta_rule")),
                         [](const auto& test) {
                           return std::get<0>(test.param) + "_" + std::get<1>(test.param);
                         });

}  // namespace
}  // namespace triga::test
