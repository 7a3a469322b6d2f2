// The ops with weights, on every device and in every format, against the reference.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <tuple>
#include <utility>

#include "base/arithmetic.h"
#include "base/blocks.h"
#include "devices/linear_check.h"
#include "support/random_tensor.h"

namespace triga::test {
namespace {

// With every byte of the codes set to `fill`.
Tensor with_codes(const Tensor& model, int fill) {
  if (model.grouped) {
    GroupedRows rows;
    model.grouped->read(0, model.rows(), rows);
    std::ranges::fill(rows.codes, static_cast<uint32_t>(fill) * 0x01010101U);
    return make_grouped_tensor("w", model.grouped->grouping(), std::move(rows));
  }
  std::vector<std::byte> bytes(model.bytes.begin(), model.bytes.end());
  visit_block(model.dtype, [&]<class Block>() {
    for (size_t at = offsetof(Block, codes); at < bytes.size(); at += sizeof(Block))
      std::memset(&bytes[at], fill, sizeof(Block::codes));
  });
  return make_tensor("w", model.dtype, model.shape, bytes);
}

class Matrix : public ::testing::TestWithParam<std::tuple<std::string, DType>> {
 protected:
  const std::string device = std::get<0>(GetParam());
  const DType dtype = std::get<1>(GetParam());
  std::mt19937 random{1};

  size_t columns(size_t about) const {
    return round_up(about, is_grouped(dtype) ? 32 : info(dtype).block_values);
  }
  Tensor weight(size_t rows, size_t about_columns) {
    return random_tensor(random, dtype, {rows, columns(about_columns)});
  }

  // Activations that int8 holds exactly, so that only f32 rounding is left, and one wrong weight shows.
  Floats exact_activations(size_t count, float unit) {
    Floats x(count);
    for (size_t i = 0; i < count; ++i)
      x[i] = unit * (i % 16 == 5 ? 127.0F : static_cast<float>(random() % 255) - 127);
    return x;
  }

  Arithmetic arithmetic() { return declared(device, linear_graph(weight(1, 32))); }

  void expect_linear(const Tensor& w, const Floats& x, const Floats& bias, bool x_is_rounded) const {
    test::expect_linear(device, w, x, bias, x_is_rounded);
  }
};

TEST_P(Matrix, LinearIsRightForSizesThatFillNoTile) {
  for (const auto& [rows, about_columns] : {std::pair{1, 1}, {7, 33}, {64, 256}, {69, 515}}) {
    const Tensor w = weight(rows, about_columns);
    for (const size_t tokens : {1, 2, 3, 4, 5, 6, 11, 49}) {
      const Floats bias = tokens % 2 == 0 ? Floats() : random_floats(random, rows);
      expect_linear(w, exact_activations(tokens * w.columns(), 0.25F), bias, false);
    }
  }
}

// A patch of 14 x 14 pixels, three frames of 80 bands, and SigLIP's MLP: none is a multiple of 32.
TEST_P(Matrix, LinearIsRightForAnEncodersColumns) {
  if (is_quantized(dtype)) GTEST_SKIP() << "its rows are whole blocks";
  for (const auto& [rows, width, tokens] :
       {std::tuple{72, 588, 50}, {64, 240, 101}, {9, 4304, 33}, {64, 588, 1}})
    expect_linear(weight(rows, width), exact_activations(tokens * width, 0.25F), random_floats(random, rows),
                  false);
}

// A GPU reads far ahead of one token, and has other kernels for hundreds.
TEST_P(Matrix, LinearIsRightForSizesThatFillAGpu) {
  if (open_test_device(device)->info().kind != "gpu") GTEST_SKIP() << "it is no GPU";
  for (const auto& [rows, about_columns, tokens] :
       {std::tuple{40, 13000, 1}, {2500, 300, 1}, {40, 3000, 20}, {40, 300, 399}}) {
    const Tensor w = weight(rows, about_columns);
    expect_linear(w, exact_activations(tokens * w.columns(), 0.25F), random_floats(random, rows), false);
  }
}

TEST_P(Matrix, LinearRoundsActivationsNoWorseThanItDeclares) {
  const Tensor w = weight(64, 64);
  Floats x = random_floats(random, 20 * w.columns());
  for (size_t i = 0; i < x.size(); i += 97) x[i] *= 300;  // outliers, as real models have
  std::fill_n(x.begin(), 32, 0.0F);
  expect_linear(w, x, {}, true);
}

TEST_P(Matrix, ActivationsPastTheRangeOfF16AreSummedInF32) {
  const Arithmetic declares = arithmetic();
  if (!runs_our_kernels(device) &&
      (declares.inputs == Precision::kF16 || declares.weights == Precision::kF16))
    GTEST_SKIP() << "it works in F16";
  const Tensor w = weight(9, 64);
  for (const size_t tokens : {1, 7})
    expect_linear(w, exact_activations(tokens * w.columns(), 0x1p20F), {}, false);
}

TEST_P(Matrix, ResultsMayPassTheRangeOfF16) {
  if (arithmetic().sums != Precision::kF32) GTEST_SKIP() << "it sums in F16";
  const Tensor w = random_tensor(random, dtype, {64, 256}, 100);
  for (const size_t tokens : {1, 20}) expect_linear(w, exact_activations(tokens * 256, 2), {}, false);
}

TEST_P(Matrix, TheLargestCodesNeitherOverflowNorSaturate) {
  const float largest = arithmetic().sums == Precision::kF32 ? 127 : 127.0F / 64;  // the same codes
  if (!is_quantized(dtype)) return expect_linear(weight(3, 512), Floats(512, largest), {}, false);
  // Between them, these fills give every format's codes their least and their greatest value.
  const Tensor model = weight(3, 512);
  for (const int fill : {0x00, 0x7f, 0x80, 0xff}) {
    const Tensor w = with_codes(model, fill);
    for (const size_t tokens : {1, 5}) {
      for (const float x : {largest, -largest}) expect_linear(w, Floats(tokens * 512, x), {}, false);
    }
  }
}

TEST_P(Matrix, NonFiniteActivationsAreNotHiddenAndStayInTheirRow) {
  const Tensor w = weight(5, 63);
  const Graph graph = linear_graph(w);
  if (!takes(device, graph, {3})) return;
  const bool may_hide = !runs_our_kernels(device);  // as it rounds them to integers
  for (const float bad : {NAN, INFINITY}) {
    Floats x = random_floats(random, 3 * w.columns());
    x[w.columns()] = bad;
    const Floats y = Rig(device, graph).run(TestBatch().add(3), {x});
    for (size_t i = 0; i < y.size(); ++i) {
      if (i / 5 == 1 && may_hide) continue;
      EXPECT_EQ(std::isfinite(y[i]), i / 5 != 1) << i;
    }
  }
}

TEST_P(Matrix, EmbedGivesTheStoredValues) {
  Builder g;
  const Value rows = g.embed("embed", {{weight(70, 301)}});
  const Graph graph = std::move(g).finish(rows);
  TestBatch batch = TestBatch().add(70);
  for (TokenId i = 0; i < 70; ++i) batch.token_ids[i] = 69 - i;
  if (!takes(device, graph, {70})) return;
  const Floats expected = Rig("reference", graph).run(batch, {});
  const Precision precision = declared(device, graph).weights;  // F32 allows no error at all
  EXPECT_TRUE(within(Rig(device, graph).run(batch, {}), expected,
                     weight_slack(dtype, expected, columns(301), precision)));
}

TEST_P(Matrix, NeitherFusionNorBatchingNorThreadsChangeABit) {
  if (!promises_invariance(device)) GTEST_SKIP() << "it does not promise that";
  const size_t width = columns(75);
  const auto linear = [&](size_t rows, bool biased) {
    return op::Linear{{weight(rows, width)}, random_floats(random, biased ? rows : 0)};
  };
  Builder g;
  const Value x = g.input("x", width);
  const Value gate = g.linear("gate", x, linear(width, true));
  const Value up = g.linear("up", x, linear(width, false));
  const Value y = g.add("y", x, g.linear("down", g.swiglu("act", gate, up), linear(width, true)));
  const Value a = g.linear("a", y, linear(70, false));
  const Value b = g.linear("b", y, linear(70, true));
  const Value sum = g.add("sum", b, a);
  const Graph graph = std::move(g).finish(sum);

  constexpr size_t kTokens = 53;
  const Floats input = random_floats(random, kTokens * width);
  const Floats whole = Rig(device, graph, {.threads = 1, .fuse = false, .batch_invariant = true})
                           .run(TestBatch().add(kTokens), {input});
  Rig fused(device, graph, {.threads = 3, .batch_invariant = true});
  for (const size_t chunk : {size_t{1}, size_t{3}, kTokens}) {
    Floats joined;
    for (size_t t = 0; t < kTokens; t += chunk) {
      const size_t rows = std::min(chunk, kTokens - t);
      const float* first = &input[t * width];
      std::ranges::copy(fused.run(TestBatch().add(rows), {Floats(first, first + rows * width)}),
                        std::back_inserter(joined));
    }
    EXPECT_EQ(joined, whole) << "chunks of " << chunk;
  }
}

INSTANTIATE_TEST_SUITE_P(Conformance, Matrix,
                         ::testing::Combine(::testing::ValuesIn(devices_under_test()),
                                            ::testing::ValuesIn(every_format())),
                         [](const auto& test) {
                           return std::get<0>(test.param) + "_" + std::string(name(std::get<1>(test.param)));
                         });

}  // namespace
}  // namespace triga::test
