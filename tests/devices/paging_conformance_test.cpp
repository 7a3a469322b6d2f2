// Which slots of the KV cache a token sees, on every device. Queries are zero, so a result is the plain mean
// of the values seen; every slot that no sequence has written is not finite.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>
#include <utility>

#include "devices/rig.h"

namespace triga::test {
namespace {

using Blocks = std::vector<uint32_t>;
constexpr size_t kWidth = 64;  // two heads, of keys and of queries alike

struct Sequence {
  Blocks blocks;
  bool is_broken = false;  // its keys and values are NaN
  Floats values;           // [tokens so far, kWidth]

  size_t length() const { return values.size() / kWidth; }
};

class Paging : public ::testing::TestWithParam<std::tuple<std::string, DType>> {
 protected:
  bool start(size_t window, size_t pool_blocks, size_t block_tokens = 32) {
    op = {2, 2, kWidth / 2, window, 1};
    Builder g;
    const Value q = g.input("q", kWidth);
    const Value k = g.input("k", kWidth);
    const Value y = g.paged_attention("y", q, k, g.input("v", kWidth), op);
    rig.reset();
    graph = std::move(g).finish(y);
    const KvFormat format{dtype, block_tokens};
    if (!takes(device, graph, {1, format})) return false;
    rig = std::make_unique<Rig>(device, graph, Rig::Options{format, pool_blocks});
    return true;
  }

  // Each is 0 or 127, which every format holds exactly.
  Floats exact_rows(size_t rows) {
    Floats values(rows * kWidth);
    for (size_t i = 0; i < values.size(); ++i) values[i] = i % 32 == 0 || random() % 2 == 0 ? 127 : 0;
    return values;
  }

  void expect_step(const std::vector<std::pair<Sequence*, size_t>>& rows_of) {
    TestBatch batch;
    Floats values;
    for (const auto& [sequence, rows] : rows_of) {
      batch.add(rows, sequence->length(), sequence->blocks);
      const Floats added = sequence->is_broken ? Floats(rows * kWidth, NAN) : exact_rows(rows);
      sequence->values.insert(sequence->values.end(), added.begin(), added.end());
      values.insert(values.end(), added.begin(), added.end());
    }
    const Floats y = rig->run(batch, {Floats(values.size()), values, values});
    for (size_t s = 0; s < rows_of.size(); ++s) {
      const BatchSequence& step = batch.sequences[s];
      for (size_t row = 0; row < step.rows && !rows_of[s].first->is_broken; ++row) {
        const auto actual = y.begin() + static_cast<ptrdiff_t>((step.first_row + row) * kWidth);
        // One slot too many or too few among n moves some result by about 64 / n, which is more for every n
        // here.
        ASSERT_TRUE(within(Floats(actual, actual + kWidth), mean_seen(*rows_of[s].first, step.cached + row),
                           std::vector(kWidth, 4 * 127 * unit(Precision::kF16))))
            << "token " << step.cached + row << " of sequence " << s;
      }
    }
  }

  Floats mean_seen(const Sequence& sequence, size_t token) const {
    const size_t seen = op.window == 0 ? token + 1 : std::min(op.window, token + 1);
    Floats mean(kWidth);
    for (size_t i = (token + 1 - seen) * kWidth; i < (token + 1) * kWidth; ++i)
      mean[i % kWidth] += sequence.values[i];
    for (float& value : mean) value /= static_cast<float>(seen);
    return mean;
  }

  const std::string device = std::get<0>(GetParam());
  const DType dtype = std::get<1>(GetParam());
  std::mt19937 random{1};
  op::PagedAttention op;
  Graph graph;
  std::unique_ptr<Rig> rig;
};

TEST_P(Paging, OneSequenceGrowsThroughItsBlocksInAnyOrder) {
  for (const size_t window : {0, 20}) {
    for (const Blocks& blocks : {Blocks{2, 3, 4}, Blocks{4, 5, 1}}) {
      if (!start(window, 7)) return;
      Sequence sequence{blocks};
      for (const size_t rows : {29, 1, 1, 1, 1, 1, 29, 1, 1, 1, 20}) expect_step({{&sequence, rows}});
    }
  }
}

TEST_P(Paging, BlocksOfAnySize) {
  for (const size_t block_tokens : {1, 5, 16, 64}) {
    if (!start(0, 80, block_tokens)) return;
    Sequence sequence{Blocks(70 / block_tokens + 1)};
    std::iota(sequence.blocks.begin(), sequence.blocks.end(), 3);
    for (const size_t rows : {15, 1, 1, 14, 1, 1, 30, 1, 1}) expect_step({{&sequence, rows}});
  }
}

TEST_P(Paging, ASequenceOfNansReachesNeitherItsNeighboursNorTheNextOwnerOfItsBlocks) {
  if (!start(0, 6)) return;
  Sequence before{{0, 3}};
  Sequence broken{{1, 4}, true};
  Sequence after{{2, 5}};
  expect_step({{&before, 30}, {&broken, 30}, {&after, 7}});
  for (int step = 0; step < 4; ++step) expect_step({{&before, 1}, {&broken, 1}, {&after, 1}});
  Sequence heir{{1, 4}};
  expect_step({{&heir, 3}});
  expect_step({{&heir, 1}, {&after, 5}});
}

TEST_P(Paging, ManySequencesDecodeBesideAPrefill) {
  constexpr uint32_t kSequences = 9;
  if (!start(0, 3 * kSequences)) return;
  std::vector<Sequence> sequences(kSequences);
  std::vector<std::pair<Sequence*, size_t>> step;
  for (uint32_t s = 0; s < kSequences; ++s) {
    sequences[s].blocks = {s, s + kSequences, s + 2 * kSequences};
    step.emplace_back(&sequences[s], 1 + s * s % 11 * 7);
  }
  expect_step(step);
  for (uint32_t prefilling = 0; prefilling < kSequences; prefilling += 4) {
    for (uint32_t s = 0; s < kSequences; ++s) step[s].second = s == prefilling ? 9 : 1;
    expect_step(step);
  }
}

TEST_P(Paging, BlocksFarIntoALargePool) {
  if (!start(0, 400)) return;
  Sequence high{{398, 399}};
  Sequence scattered{{300, 5}};
  expect_step({{&high, 33}});
  expect_step({{&scattered, 31}});
  for (int step = 0; step < 3; ++step) expect_step({{&high, 1}, {&scattered, 1}});
  expect_step({{&high, 1}});
}

TEST_P(Paging, ASequenceIsHandedOverAndBack) {
  if (!start(0, 7)) return;
  Sequence sequence{{5, 6, 2}, false, exact_rows(70)};
  const float* handed = sequence.values.data();
  rig->kv().write(op, {sequence.blocks, 0, 9}, handed, handed);
  rig->kv().write(op, {sequence.blocks, 9, 61}, handed + 9 * kWidth, handed + 9 * kWidth);
  expect_step({{&sequence, 5}});

  Floats keys(72 * kWidth);
  Floats values(keys.size());
  rig->kv().read(op, {sequence.blocks, 3, 72}, keys.data(), values.data());
  const Floats expected(sequence.values.begin() + 3 * kWidth, sequence.values.end());
  EXPECT_EQ(keys, expected);
  EXPECT_EQ(values, expected);
}

INSTANTIATE_TEST_SUITE_P(Conformance, Paging,
                         ::testing::Combine(::testing::ValuesIn(devices_under_test()),
                                            ::testing::Values(DType::kF16, DType::kF32, DType::kQ8_0)),
                         [](const auto& test) {
                           return std::get<0>(test.param) + "_" + std::string(name(std::get<1>(test.param)));
                         });

}  // namespace
}  // namespace triga::test
