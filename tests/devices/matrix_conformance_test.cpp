// The ops with weights, on every device and in every format, against the reference.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <tuple>
#include <utility>

#include "base/arithmetic.h"
#include "base/blocks.h"
#include "devices/rig.h"
#include "support/random_tensor.h"

namespace triga::test {
namespace {

constexpr size_t kActivationGroup = 32;  // the most activations that a device may round with one scale

Graph linear_graph(const Tensor& weight, Floats bias = {}) {
  Builder g;
  const Value y = g.linear("y", g.input("x", weight.columns()), {{weight}, std::move(bias)});
  return std::move(g).finish(y);
}

class Matrix : public ::testing::TestWithParam<std::tuple<std::string, DType>> {
 protected:
  const std::string device = std::get<0>(GetParam());
  const DType dtype = std::get<1>(GetParam());
  std::mt19937 random{1};

  size_t columns(size_t about) const { return round_up(about, info(dtype).block_values); }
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

  // How far the declared rounding may move each of `values`, which are rows of `width`.
  static std::vector<double> slack_of(const Floats& values, size_t width, Precision precision, size_t group) {
    if (precision == Precision::kInt8Rows) group = width;
    std::vector<double> slack(values.size());
    for (size_t first = 0; first < values.size() && precision != Precision::kF32; first += group) {
      float largest = 0;
      for (size_t i = first; i < first + group; ++i) largest = std::max(largest, std::abs(values[i]));
      std::fill_n(&slack[first], group, largest * unit(precision));
    }
    return slack;
  }

  // A quantised weight that is worked out in F16 is a product and a sum of rounded terms, each of which is at
  // most as large as its block's values.
  std::vector<double> weight_slack(const Floats& weights, size_t width, Precision precision) const {
    std::vector<double> slack = slack_of(weights, width, precision, info(dtype).block_values);
    for (double& each : slack) each *= precision == Precision::kF16 && is_quantized(dtype) ? 4 : 1;
    for (double& each : slack) each += precision == Precision::kF16 ? 0x1p-24 : 0;  // its subnormals' step
    return slack;
  }

  // Summing n terms in F32 is off by at most n roundings of the sum of their magnitudes. In F16 that would
  // allow nearly anything, so there they are taken to add up as a random walk does.
  void expect_linear(const Tensor& w, const Floats& x, const Floats& bias, bool x_is_rounded) {
    const size_t width = w.columns();
    const size_t tokens = x.size() / width;
    const Graph graph = linear_graph(w, bias);
    if (!takes(device, graph, {tokens})) return;
    const Arithmetic declares = declared(device, graph, {tokens});
    const auto terms = static_cast<double>(width + 4);
    const double summing =
        (declares.sums == Precision::kF32 ? terms : std::sqrt(terms)) * unit(declares.sums);
    const Floats weights = w.to_floats();
    const std::vector<double> w_slack = weight_slack(weights, width, declares.weights);
    const std::vector<double> x_slack =
        slack_of(x, width, x_is_rounded ? declares.inputs : Precision::kF32,
                 declares.inputs == Precision::kInt8Blocks ? kActivationGroup : 1);
    std::vector<double> bounds(tokens * w.rows());
    for (size_t at = 0; at < bounds.size(); ++at) {
      const size_t row = at % w.rows();
      const float* token = &x[at / w.rows() * width];
      const double* token_slack = &x_slack[at / w.rows() * width];
      const float* row_weights = &weights[row * width];
      const double* row_slack = &w_slack[row * width];
      double bound = bias.empty() ? 0 : std::abs(bias[row]) * 2 * unit(declares.sums);
      for (size_t i = 0; i < width; ++i) {
        const double size = std::abs(token[i]);
        bound += (size * summing + token_slack[i]) * std::abs(row_weights[i]) +
                 (size + token_slack[i]) * row_slack[i];
      }
      bounds[at] = bound;
    }
    const TestBatch batch = TestBatch().add(tokens);
    EXPECT_TRUE(within(Rig(device, graph).run(batch, {x}), Rig("reference", graph).run(batch, {x}), bounds))
        << w.rows() << " x " << width << ", " << tokens << " tokens";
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

TEST_P(Matrix, LinearRoundsActivationsNoWorseThanItDeclares) {
  const Tensor w = weight(64, 64);
  Floats x = random_floats(random, 20 * w.columns());
  for (size_t i = 0; i < x.size(); i += 97) x[i] *= 300;  // outliers, as real models have
  std::fill_n(x.begin(), 32, 0.0F);
  expect_linear(w, x, {}, true);
}

TEST_P(Matrix, ActivationsPastTheRangeOfF16AreSummedInF32) {
  const Arithmetic declares = arithmetic();
  if (declares.inputs == Precision::kF16 || declares.weights == Precision::kF16)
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
    std::vector<std::byte> bytes(model.bytes.begin(), model.bytes.end());
    visit_block(dtype, [&]<class Block>() {
      for (size_t at = offsetof(Block, codes); at < bytes.size(); at += sizeof(Block))
        std::memset(&bytes[at], fill, sizeof(Block::codes));
    });
    const Tensor w = make_tensor("w", dtype, model.shape, bytes);
    for (const size_t tokens : {1, 5}) {
      for (const float x : {largest, -largest}) expect_linear(w, Floats(tokens * 512, x), {}, false);
    }
  }
}

TEST_P(Matrix, NonFiniteActivationsAreNotHiddenAndStayInTheirRow) {
  const Tensor w = weight(5, 63);
  const Graph graph = linear_graph(w);
  if (!takes(device, graph, {3})) return;
  const bool may_hide = open_test_device(device)->info().is_accelerator();  // as it rounds them to integers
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
  EXPECT_TRUE(
      within(Rig(device, graph).run(batch, {}), expected, weight_slack(expected, columns(301), precision)));
}

TEST_P(Matrix, NeitherFusionNorBatchingNorThreadsChangeABit) {
  if (!open_test_device(device)->info().batch_invariant) GTEST_SKIP() << "it does not promise that";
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
  const Floats whole =
      Rig(device, graph, {.threads = 1, .fuse = false}).run(TestBatch().add(kTokens), {input});
  Rig fused(device, graph, {.threads = 3});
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
                                            ::testing::ValuesIn(kAllDTypes)),
                         [](const auto& test) {
                           return std::get<0>(test.param) + "_" + std::string(name(std::get<1>(test.param)));
                         });

}  // namespace
}  // namespace triga::test
