// Attention that is not causal, on every device, against the reference: dense, two-way, and over memory.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>
#include <utility>

#include "base/arithmetic.h"
#include "devices/rig.h"
#include "support/random_tensor.h"

namespace triga::test {
namespace {

struct AttentionSizes {
  size_t keys;
  size_t head_dim;
  double score_deviation = 1;
};

// Of a row's norm. Rounding q and k moves a weight by a share that goes with the scores' deviation, and the
// weights and v are rounded once each. With random inputs, all of it adds up as a random walk does. One key
// too many or too few moves a row by about 1 / sqrt(keys), which is more.
double attention_share(const Arithmetic& declares, const AttentionSizes& sizes) {
  const double growth = 1 + sizes.score_deviation;
  const double sums = std::sqrt(sizes.keys) + std::sqrt(sizes.head_dim) * growth;
  return 4 * growth * unit(declares.inputs) + 2 * sums * unit(declares.sums);
}

float usual_scale(size_t head_dim) { return 1 / std::sqrt(static_cast<float>(head_dim)); }

// A device may round more coarsely where v comes from BF16 weights, so each case runs both ways.
class DenseAttention : public ::testing::TestWithParam<std::tuple<std::string, bool>> {
 protected:
  Graph graph_of(size_t heads, size_t head_dim) const {
    const size_t width = heads * head_dim;
    Builder g;
    const Value q = g.input("q", width);
    const Value k = g.input("k", width);
    Value v = g.input("v", width);
    if (after_bf16) {
      Floats identity(width * width);
      for (size_t i = 0; i < width; ++i) identity[i * width + i] = 1;
      v = g.linear("same", v, {{make_tensor("w", {width, width}, identity), DType::kBF16}});
    }
    const Value y = g.dense_attention("y", q, k, v, {heads, head_dim, usual_scale(head_dim)});
    return std::move(g).finish(y);
  }

  // The values are eighths, which any linear passes on exactly.
  std::vector<Floats> random_inputs(size_t count, float query_deviation = 1) {
    Floats v = random_floats(random, count);
    for (float& value : v) value = std::round(value * 8) / 8;
    return {random_floats(random, count, query_deviation), random_floats(random, count), v};
  }

  void expect_conformance(size_t heads, size_t head_dim, const std::vector<size_t>& lengths,
                          float query_deviation = 1) {
    const Graph graph = graph_of(heads, head_dim);
    TestBatch batch;
    for (const size_t rows : lengths) batch.add(rows);
    const NodeUse use{batch.token_ids.size()};
    if (!takes(device, graph, use)) return;
    const std::vector<Floats> inputs = random_inputs(use.rows * heads * head_dim, query_deviation);
    const double share =
        attention_share(declared(device, graph, use), {std::ranges::max(lengths), head_dim, query_deviation});
    EXPECT_TRUE(rows_within(Rig(device, graph).run(batch, inputs), Rig("reference", graph).run(batch, inputs),
                            heads * head_dim, share))
        << heads << " heads of " << head_dim << ", " << use.rows << " rows";
  }

  const std::string device = std::get<0>(GetParam());
  const bool after_bf16 = std::get<1>(GetParam());
  std::mt19937 random{1};
};

TEST_P(DenseAttention, AnyHeadSize) {
  for (const size_t head_dim : {64, 72, 80, 16, 7, 128})
    expect_conformance(head_dim < 64 ? 5 : 2, head_dim, {37});
}

TEST_P(DenseAttention, AnyNumberOfRows) {
  for (const size_t rows : {1, 2, 64, 65, 96, 97}) expect_conformance(2, 16, {rows});
}

TEST_P(DenseAttention, HundredsOfRows) {
  expect_conformance(1, 64, {301});
  expect_conformance(1, 72, {196});
}

TEST_P(DenseAttention, EachSequenceSeesItselfAlone) { expect_conformance(2, 32, {33, 1, 101, 16}); }

TEST_P(DenseAttention, ScoresWhoseExponentialsWouldOverflow) { expect_conformance(2, 16, {131}, 40); }

// Were a key of the padding seen, its score of 0 would outweigh all the others.
TEST_P(DenseAttention, ScoresThatAreAllFarBelowZero) {
  constexpr size_t kRows = 35;
  const Graph graph = graph_of(1, 64);
  if (!takes(device, graph, {kRows})) return;
  const TestBatch batch = TestBatch().add(kRows);
  const std::vector<Floats> inputs = {Floats(kRows * 64, 4), Floats(kRows * 64, -4),
                                      random_inputs(kRows * 64)[2]};
  EXPECT_TRUE(rows_within(Rig(device, graph).run(batch, inputs), Rig("reference", graph).run(batch, inputs),
                          64, attention_share(declared(device, graph, {kRows}), {kRows, 64})));
}

TEST_P(DenseAttention, NansAreNotHiddenAndStayInTheirSequence) {
  if (!runs_our_kernels(device)) GTEST_SKIP() << "only our own kernels promise that";
  constexpr size_t kWidth = 64;
  const Graph graph = graph_of(1, kWidth);
  if (!takes(device, graph, {15})) return;
  Rig rig(device, graph);
  for (size_t input = 1; input < 3; ++input) {
    std::vector<Floats> inputs = random_inputs(15 * kWidth);
    inputs[input][5 * kWidth] = NAN;
    const Floats y = rig.run(TestBatch().add(5).add(5).add(5), inputs);
    for (size_t row = 0; row < 15; ++row) EXPECT_EQ(std::isnan(y[row * kWidth]), row / 5 == 1) << row;
  }
}

TEST_P(DenseAttention, ACpuThatIsAskedForExactActivationsRoundsNoneToBf16) {
  if (open_test_device(device, 1)->info().is_accelerator()) GTEST_SKIP() << "only the CPU promises that";
  const Graph graph = graph_of(2, 32);
  const TestBatch batch = TestBatch().add(50);
  std::vector<Floats> inputs(3);
  for (Floats& input : inputs) input = random_floats(random, size_t{50} * 64);
  EXPECT_TRUE(rows_within(Rig(device, graph, {.exact_activations = true}).run(batch, inputs),
                          Rig("reference", graph).run(batch, inputs), 64, attention_share({}, {50, 32})));
}

TEST_P(DenseAttention, NeitherOtherSequencesNorThreadsChangeABit) {
  if (!promises_invariance(device)) GTEST_SKIP() << "it does not promise that";
  constexpr size_t kWidth = 48;
  const Graph graph = graph_of(2, kWidth / 2);
  if (!takes(device, graph, {120})) return;
  std::vector<Floats> inputs = random_inputs(120 * kWidth);
  Floats both =
      Rig(device, graph, {.threads = 3, .batch_invariant = true}).run(TestBatch().add(13).add(107), inputs);
  const auto drop_first = [](Floats& rows) { rows.erase(rows.begin(), rows.begin() + 13 * kWidth); };
  drop_first(both);
  std::ranges::for_each(inputs, drop_first);
  EXPECT_EQ(Rig(device, graph, {.threads = 1, .batch_invariant = true}).run(TestBatch().add(107), inputs),
            both);
}

INSTANTIATE_TEST_SUITE_P(Conformance, DenseAttention,
                         ::testing::Combine(::testing::ValuesIn(devices_under_test()), ::testing::Bool()),
                         [](const auto& test) {
                           return std::get<0>(test.param) + (std::get<1>(test.param) ? "_after_bf16" : "");
                         });

// Two sequences, with their blocks shuffled together, on the device and on the reference.
class MediaAttention : public ::testing::TestWithParam<std::tuple<std::string, DType>> {
 protected:
  struct Rows {
    size_t sequence;
    size_t count;
    SlotRange two_way;
  };

  // Memory is NaN for a node that does not read it.
  bool start(const op::PagedAttention& shape, size_t block_tokens = 32, bool shuffled = true,
             size_t step_tokens = Rig::Options().step_tokens) {
    op = shape;
    Builder g;
    const Value q = g.input("q", op.heads * op.head_dim);
    const Value k = g.input("k", kv_width());
    const Value y = g.paged_attention("y", q, k, g.input("v", kv_width()), op);
    rigs.clear();
    graph = std::move(g).finish(y);
    format = {dtype, block_tokens};
    if (!takes(device, graph, {1, format})) return false;
    blocks.resize(2 * ceil_div(op.memory_slots + kMostTokens, block_tokens));
    std::iota(blocks.begin(), blocks.end(), 0);
    if (shuffled) std::ranges::shuffle(blocks, random);
    for (const std::string& each : {device, std::string("reference")})
      rigs.push_back(std::make_unique<Rig>(
          each, graph, Rig::Options{.kv = format, .kv_blocks = blocks.size(), .step_tokens = step_tokens}));
    for (size_t sequence = 0; sequence < 2; ++sequence) {
      cached[sequence] = given[sequence] = 0;
      if (op.memory_slots != 0) write_memory(sequence, op.memory_slots);
    }
    return true;
  }

  // The sequence starts again, after these slots.
  void write_memory(size_t sequence, size_t slots) {
    const Floats keys = kv_rows(slots, op.is_given_memory());
    const Floats values = kv_rows(slots, op.is_given_memory());
    for (const auto& rig : rigs)
      rig->kv().write(op, {blocks_of(sequence), 0, slots}, keys.data(), values.data());
    cached[sequence] = slots;
    if (op.memory_slots == 0) given[sequence] = slots;
  }

  // Twice in the same slots, as an expert's steps are.
  void expect_steps_after_given_slots(const std::vector<Rows>& step) {
    for (int round = 0; round < 2; ++round) {
      cached = given;
      expect_step(step);
    }
  }

  // A row's own key and value are NaN for a node that reads memory.
  void expect_step(const std::vector<Rows>& step) {
    TestBatch batch;
    for (const Rows& rows : step) {
      batch.add(rows.count, cached[rows.sequence], blocks_of(rows.sequence));
      batch.sequences.back().two_way = rows.two_way;
      batch.sequences.back().given_slots = given[rows.sequence];
      cached[rows.sequence] += rows.count;
    }
    for (uint32_t& position : batch.positions) position -= op.memory_slots;
    const size_t tokens = batch.token_ids.size();
    const size_t width = op.heads * op.head_dim;
    const std::vector<Floats> inputs = {random_floats(random, tokens * width),
                                        kv_rows(tokens, !op.reads_memory), kv_rows(tokens, !op.reads_memory)};
    const double share =
        attention_share(declared(device, graph, {tokens, format}), {std::ranges::max(cached), op.head_dim});
    EXPECT_TRUE(rows_within(rigs[0]->run(batch, inputs), rigs[1]->run(batch, inputs), width, share))
        << "window " << op.window << ", memory " << op.memory_slots << ", blocks of " << format.block_tokens
        << ", up to slots " << cached[0] << " and " << cached[1];
  }

  void expect_prefill_and_decode() {
    expect_step({{0, 4}});
    expect_step({{0, 1}});
    expect_step({{0, 1}, {1, 41}});
    expect_step({{0, 1}, {1, 1}});
  }

 private:
  static constexpr size_t kMostTokens = 200;

  size_t kv_width() const { return op.kv_heads * op.head_dim; }
  Floats kv_rows(size_t rows, bool are_seen) {
    return are_seen ? random_floats(random, rows * kv_width()) : Floats(rows * kv_width(), NAN);
  }
  std::span<const uint32_t> blocks_of(size_t sequence) const {
    return std::span(blocks).subspan(sequence * blocks.size() / 2, blocks.size() / 2);
  }

  const std::string device = std::get<0>(GetParam());
  const DType dtype = std::get<1>(GetParam());
  std::mt19937 random{1};
  op::PagedAttention op;
  KvFormat format;
  Graph graph;
  std::vector<uint32_t> blocks;
  std::array<size_t, 2> cached{};
  std::array<size_t, 2> given{};
  std::vector<std::unique_ptr<Rig>> rigs;
};

TEST_P(MediaAttention, ShortTwoWaySpansAnywhereInAStep) {
  for (const size_t window : {0, 6}) {
    if (!start({4, 2, 32, window, usual_scale(32)})) continue;
    expect_step({{0, 2, {0, 2}}, {1, 9, {3, 7}}});
    expect_step({{0, 33, {20, 35}}, {1, 1}});
    expect_step({{0, 1}, {1, 12, {9, 18}}});
    expect_step({{0, 1}, {1, 1}});
  }
}

TEST_P(MediaAttention, ATwoWaySpanLongerThanATile) {
  for (const size_t window : {0, 40}) {
    if (!start({2, 1, 64, window, usual_scale(64)})) continue;
    expect_step({{0, 11}});
    expect_step({{0, 160, {14, 165}}});
    expect_step({{0, 1}});
  }
}

TEST_P(MediaAttention, CrossAttentionSeesTheMemoryAlone) {
  for (const auto& [slots, block_tokens] :
       {std::pair<size_t, size_t>{1, 32}, {45, 32}, {64, 16}, {150, 32}}) {
    if (start({2, 2, 64, 0, usual_scale(64), 0, slots, true}, block_tokens)) expect_prefill_and_decode();
  }
}

TEST_P(MediaAttention, SelfAttentionSkipsTheMemory) {
  for (const auto& [slots, window] : {std::pair<size_t, size_t>{1, 0}, {64, 0}, {125, 0}, {45, 20}}) {
    if (start({2, 2, 64, window, usual_scale(64), 0, slots, false})) expect_prefill_and_decode();
  }
}

// A device may read these where they lie, NaNs and all, and gather any others.
TEST_P(MediaAttention, BlocksThatFollowEachOther) {
  for (const bool reads_memory : {true, false}) {
    if (start({2, 2, 64, 0, usual_scale(64), 0, 45, reads_memory}, 32, false)) expect_prefill_and_decode();
  }
  if (!start({2, 1, 64, 0, usual_scale(64)}, 32, false)) return;
  expect_step({{0, 40, {3, 37}}});
  expect_step({{0, 1}, {1, 9, {1, 9}}});
}

// Deep enough for a GPU to split the context.
TEST_P(MediaAttention, DecodeAfterWhispersMemory) {
  for (const bool reads_memory : {true, false}) {
    if (!start({1, 1, 64, 0, usual_scale(64), 0, 1500, reads_memory})) continue;
    expect_step({{0, 3}});
    expect_step({{0, 1}});
    expect_step({{0, 1}, {1, 1}});
  }
}

// Steps of one shape follow each other, so a device that keeps what it built for one must not keep a length.
TEST_P(MediaAttention, GivenSlotsOfAnotherLengthInEachRun) {
  for (const bool reads_memory : {true, false}) {
    for (const bool shuffled : {true, false}) {
      if (!start({3, 1, 64, 0, usual_scale(64), 0, 0, reads_memory}, 32, shuffled)) continue;
      for (const size_t slots : {45, 39, 47, 1, 64, 141}) {
        write_memory(0, slots);
        expect_steps_after_given_slots({{0, 10}});
        expect_steps_after_given_slots({{0, 1}});
      }
    }
  }
}

TEST_P(MediaAttention, GivenSlotsOfAnotherLengthInEachSequence) {
  for (const bool reads_memory : {true, false}) {
    if (!start({2, 2, 32, 0, usual_scale(32), 0, 0, reads_memory}, 16)) continue;
    for (const auto& [first, second] : {std::pair<size_t, size_t>{70, 5}, {33, 50}}) {
      write_memory(0, first);
      write_memory(1, second);
      expect_steps_after_given_slots({{0, 7}, {1, 7}});
      expect_steps_after_given_slots({{0, 1}, {1, 1}});
      expect_step({{0, 3}, {1, 20}});
    }
  }
}

TEST_P(MediaAttention, GivenSlotsInAStepLongerThanTheDeviceWasToldOf) {
  for (const bool reads_memory : {true, false}) {
    if (!start({3, 1, 64, 0, usual_scale(64), 0, 0, reads_memory}, 32, true, 16)) continue;
    write_memory(0, 37);
    write_memory(1, 66);
    expect_steps_after_given_slots({{0, 50}, {1, 15}});
  }
}

// As in pi0, whose first row is the state's.
TEST_P(MediaAttention, ATwoWaySpanAfterGivenSlotsWithOneWideHead) {
  if (!start({4, 1, 256, 0, usual_scale(256)}, 32, true, 16)) return;
  for (const size_t slots : {43, 30}) {
    write_memory(0, slots);
    expect_steps_after_given_slots({{0, 21, {slots + 1, slots + 21}}});
  }
}

INSTANTIATE_TEST_SUITE_P(Conformance, MediaAttention,
                         ::testing::Combine(::testing::ValuesIn(devices_under_test()),
                                            ::testing::Values(DType::kF16, DType::kF32, DType::kQ8_0)),
                         [](const auto& test) {
                           return std::get<0>(test.param) + "_" + std::string(name(std::get<1>(test.param)));
                         });

}  // namespace
}  // namespace triga::test
