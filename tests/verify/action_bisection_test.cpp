#include "diagnose/action_bisection.h"

#include <cmath>

#include <gmock/gmock.h>

#include "graph/builder.h"

namespace triga::test {
namespace {

using ::testing::ElementsAre;
using ::testing::SizeIs;

// Each stage is a chain of 40 scales and 40 GELUs, and each offloaded node adds its own error.
class ActionBisectionTest : public ::testing::Test {
 protected:
  ActionBisectionTest() {
    for (const PolicyStage stage : kPolicyStages) {
      Builder g;
      const auto scope = g.scope(stage_name(stage));
      Value x = g.input("x", 4);
      for (size_t i = 0; i < 40; ++i)
        x = g.gelu("gelu." + std::to_string(i), g.scale("scale." + std::to_string(i), x, 2));
      graphs_[stage] = std::move(g).finish(x);
    }
  }

  // The bar is 1. The vision stage is on a device of its own.
  std::vector<ActionFault> bisect(const std::function<double(const std::string&)>& error_of) {
    const auto predict = [&](const Quarantines& quarantines) {
      ++predictions_;
      last_ = {};
      for (const PolicyStage stage : kPolicyStages) {
        const std::string device = stage == PolicyStage::kVision ? "A" : "B";
        for (const Node& node : std::span(graphs_[stage].nodes).subspan(1)) {
          if (quarantines.at(device).contains(node.name)) continue;
          last_.offloaded[node.name] = device;
          last_.error += error_of(node.name);
        }
      }
      return last_;
    };
    Quarantines quarantines = {{"A", {}}, {"B", {}}};
    return bisect_actions(graphs_, 1, predict(quarantines), quarantines, predict);
  }

  ByStage<Graph> graphs_;
  ActionRun last_;
  size_t predictions_ = 0;
};

TEST_F(ActionBisectionTest, AnyOneNodeCostsOnlyItself) {
  for (const Graph& graph : graphs_) {
    for (const size_t index : {1, 2, 41, 80}) {
      const std::string& wrong = graph.nodes[index].name;
      const auto faults = bisect([&](const std::string& node) { return node == wrong ? INFINITY : 0.001; });
      ASSERT_THAT(faults, SizeIs(1));
      EXPECT_THAT(faults[0].fault.quarantined, ElementsAre(wrong));
      EXPECT_TRUE(wrong.starts_with(stage_name(faults[0].stage)));
      EXPECT_EQ(faults[0].device, wrong.starts_with("vision") ? "A" : "B");
    }
  }
}

TEST_F(ActionBisectionTest, SmallErrorsThatAddUpCostTheirWholeSignature) {
  // All but one of them would be within the bar.
  const auto faults =
      bisect([](const std::string& node) { return node.starts_with("prefix.gelu") ? 0.0255 : 0; });
  ASSERT_THAT(faults, SizeIs(1));
  EXPECT_THAT(faults[0].fault.quarantined, SizeIs(40));
  EXPECT_EQ(last_.error, 0);
}

TEST_F(ActionBisectionTest, ItGoesOnToFaultsInOtherStages) {
  const auto faults = bisect(
      [](const std::string& node) { return node == "vision.gelu.7" || node == "expert.scale.9" ? 5 : 0; });
  ASSERT_THAT(faults, SizeIs(2));
  EXPECT_THAT(faults[0].fault.quarantined, ElementsAre("vision.gelu.7"));
  EXPECT_THAT(faults[1].fault.quarantined, ElementsAre("expert.scale.9"));
}

TEST_F(ActionBisectionTest, ItEndsSoonWhereEveryNodeIsWrong) {
  bisect([](const std::string&) { return 2; });
  EXPECT_THAT(last_.offloaded, SizeIs(0));
  EXPECT_LT(predictions_, 150);
}

}  // namespace
}  // namespace triga::test
