#include "devices/cpu/fusion.h"

#include <utility>

#include "devices/rig.h"
#include "support/random_tensor.h"

namespace triga::test {
namespace {

class Fusion : public ::testing::Test {
 protected:
  Value linear(const std::string& name, Value input, DType dtype = DType::kF32) {
    return g.linear(name, input, {{random_tensor(random, dtype, {32, 32})}});
  }

  std::vector<size_t> step_sizes(Value result, bool enabled = true) {
    const Graph graph = std::move(g).finish(result);
    std::vector<size_t> sizes;
    for (const Segment step : cpu::fuse(graph, graph.body(), enabled)) sizes.push_back(step.size());
    return sizes;
  }

  Value mlp() {
    const Value gate = linear("gate", x);
    const Value up = linear("up", x);
    return g.add("add", x, linear("down", g.swiglu("act", gate, up)));
  }

  std::mt19937 random{1};
  Builder g;
  Value x = g.input("x", 32);
};

TEST_F(Fusion, AnMlpIsTwoSteps) { EXPECT_EQ(step_sizes(mlp()), (std::vector<size_t>{3, 2})); }

TEST_F(Fusion, CanBeSwitchedOff) { EXPECT_EQ(step_sizes(mlp(), false), std::vector<size_t>(5, 1)); }

TEST_F(Fusion, KeepsAProductThatAnotherNodeReads) {
  const Value product = linear("product", x);
  EXPECT_EQ(step_sizes(g.add("again", product, g.add("add", x, product))), std::vector<size_t>(3, 1));
}

TEST_F(Fusion, JoinsLinearsOfAnyFormats) {
  const Value gate = linear("gate", x, DType::kQ4_0);
  const Value up = linear("up", x, DType::kQ8_0);
  EXPECT_EQ(step_sizes(g.geglu("act", gate, up)), std::vector<size_t>{3});
}

TEST_F(Fusion, AScaledResidualIsOneStep) {
  EXPECT_EQ(step_sizes(g.add("add", x, g.scale("scale", linear("o", x), 0.22F))), std::vector<size_t>{3});
}

TEST_F(Fusion, AnEncodersMlpIsTwoSteps) {
  const Value down = linear("down", g.gelu_tanh("act", linear("up", x)));
  EXPECT_EQ(step_sizes(g.add("add", x, down)), (std::vector<size_t>{2, 2}));
}

TEST_F(Fusion, KeepsAProductThatAGeluAndAnotherNodeRead) {
  const Value product = linear("product", x);
  EXPECT_EQ(step_sizes(g.add("add", product, g.gelu("act", product))), std::vector<size_t>(3, 1));
}

TEST_F(Fusion, TwoOfThreeLinearsMayBeMultiplied) {
  const Value b = linear("b", x);
  const Value c = linear("c", x);
  const Value product = g.multiply("product", b, linear("v", x));
  EXPECT_EQ(step_sizes(g.multiply("again", c, product)), (std::vector<size_t>{4, 1}));
}

TEST_F(Fusion, KeepsAPartnerThatAnotherNodeReads) {
  const Value gate = linear("gate", x);
  const Value act = g.swiglu("act", gate, linear("up", x));
  EXPECT_EQ(step_sizes(g.add("add", gate, act)), (std::vector<size_t>{2, 1, 1}));
}

}  // namespace
}  // namespace triga::test
