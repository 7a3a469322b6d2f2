// What is measured, and how it is used and kept. Nothing here depends on a speed.
#include "placement/costs.h"

#include <cmath>
#include <numeric>
#include <utility>

#include <gmock/gmock.h>

#include "placement/device_choice.h"
#include "placement/probe/chains.h"
#include "placement/probe/measured_costs.h"
#include "platform/pages.h"
#include "probe/surroundings.h"
#include "support/random_tensor.h"
#include "support/refusal.h"
#include "support/temp_folder.h"

namespace triga::test {
namespace {

const DeviceCosts kCosts{.per_node = 7,
                         .per_value = 3,
                         .attention = {{4, 5}},
                         .linear = {{DType::kQ4_0, {{1, 1}, {5, 3}}}, {DType::kBF16, {}}}};

Node linear(DType format) { return {.op = op::Linear{{{.dtype = format, .shape = {10, 32}}}}, .width = 10}; }

TEST(Costs, ALinearFollowsItsCurveAndIsProportionalPastIt) {
  for (const auto& [rows, each] : {std::pair{1, 1.0}, {2, 1.5}, {5, 3.0}, {20, 12.0}})
    EXPECT_DOUBLE_EQ(kCosts.node_seconds(linear(DType::kQ4_0), rows, 0), 7 + 320 * each);
}

TEST(Costs, WhatWasRefusedOrNotMeasuredIsInfiniteUnlessItHasNoRows) {
  for (const DType format : {DType::kBF16, DType::kQ8_0}) {
    EXPECT_EQ(kCosts.node_seconds(linear(format), 1, 0), INFINITY);
    EXPECT_EQ(kCosts.node_seconds(linear(format), 0, 0), 0);
  }
}

TEST(Costs, AttentionSeesNoFurtherThanItsWindow) {
  EXPECT_EQ(kCosts.node_seconds({.op = op::PagedAttention{}, .width = 2}, 1, 100), 7 + 2 * 100 * 5);
  EXPECT_EQ(kCosts.node_seconds({.op = op::PagedAttention{.window = 8}, .width = 2}, 8, 100), 7 + 2 * 8 * 10);
}

TEST(Costs, ExpertsCostWhatThoseThatAreChosenDo) {
  const Weight inward{{.dtype = DType::kQ4_0, .shape = {64, 32}}};
  const Weight outward{{.dtype = DType::kQ4_0, .shape = {32, 64}}};
  const Node node{.op = op::MixExperts{{8, {inward, inward, outward}}, 2}, .width = 32};
  constexpr double kWeights = 3 * 64 * 32;
  // Two experts with a row each; and all eight, with 100 rows each.
  EXPECT_DOUBLE_EQ(kCosts.node_seconds(node, 1, 0), 7 + 2 * kWeights + 2 * 96 * 3);
  EXPECT_DOUBLE_EQ(kCosts.node_seconds(node, 400, 0), 7 + 8 * kWeights * 60 + 800 * 96 * 3);
}

TEST(Costs, TheDeltaRuleGoesByItsStateOnceItIsMeasured) {
  const Node node{.op = op::DeltaRule{1, 2, 4, 8}, .width = 16};
  DeviceCosts costs = kCosts;
  EXPECT_EQ(costs.node_seconds(node, 1, 0), INFINITY);
  costs.delta_rule = {{1, 2}, {3, 4}};
  EXPECT_EQ(costs.node_seconds(node, 2, 0), 7 + 64 * 3);
}

TEST(Costs, AttentionToAMemorySeesAllOfItWhateverTheContext) {
  const Node node{.op = op::PagedAttention{.memory_slots = 1500, .reads_memory = true}, .width = 2};
  EXPECT_EQ(kCosts.node_seconds(node, 1, 100), 7 + 2 * 1500 * 5);
}

TEST(Costs, DenseAttentionGoesByTheSquareOfItsRowsOnceItIsMeasured) {
  const Node node{.op = op::DenseAttention{}, .width = 2};
  DeviceCosts costs = kCosts;
  EXPECT_EQ(costs.node_seconds(node, 1, 0), INFINITY);
  costs.dense_attention = {{10, 10}};
  EXPECT_EQ(costs.node_seconds(node, 30, 0), 7 + 2 * 30 * 30);
}

TEST(Costs, AnyOtherOpGoesByItsValues) {
  EXPECT_EQ(kCosts.node_seconds({.op = op::Add{}, .width = 10}, 2, 100), 7 + 20 * 3);
}

// Infinities and denormals would take other times than a model's values do.
TEST(Chains, ValuesKeepTheirSizeThroughLinearsOfEveryFormat) {
  constexpr size_t kWidth = 1024;
  const auto cpu = open_device("CPU", 1);
  std::mt19937 random(1);
  std::vector<DType> formats(kAllDTypes.begin(), kAllDTypes.end());
  formats.insert(formats.end(), kGroupedDTypes.begin(), kGroupedDTypes.end());
  for (const DType format : formats) {
    const Graph chain = linear_chain(format, kWidth, 16);
    std::vector<float> input = random_floats(random, kWidth, 1);
    std::vector<float> result(kWidth);
    std::vector<float*> boundary(chain.nodes.size());
    boundary.front() = input.data();
    boundary.back() = result.data();
    const auto program = cpu->compile(chain, chain.body(), {});
    const Pages workspace(program->workspace_bytes(1), "a test");
    const TokenId token = 0;
    program->run({.token_ids = {&token, 1}}, {{workspace.data(), workspace.size()}, {}, boundary});
    const double size =
        std::sqrt(std::inner_product(result.begin(), result.end(), result.begin(), 0.0) / kWidth);
    EXPECT_GT(size, 0.5) << name(format);
    EXPECT_LT(size, 2) << name(format);
  }
}

TEST(MeasuredCosts, OnlyWhatTheProfileLacksIsMeasured) {
  const TempFolder folder;
  const ProfileFolder profiles(folder.path() / "devices");
  const DeviceInfo cpu = open_device("CPU", 1)->info();
  const DeviceCosts first = measured_costs(cpu, {{DType::kQ8_0}}, profiles);
  EXPECT_EQ(first.submit, 0);
  EXPECT_EQ(first.per_byte, 0);
  EXPECT_TRUE(std::isfinite(first.per_value));
  for (const DeviceCosts::Curve& curve : {first.attention, first.linear.at(DType::kQ8_0)}) {
    EXPECT_EQ(curve.at(0).rows, 1);
    EXPECT_GT(curve.at(0).seconds, 0);
  }

  DeviceCosts second = measured_costs(
      cpu, {{DType::kF32, DType::kQ8_0}, /*delta_rule=*/true, /*dense_attention=*/true}, profiles);
  const HeardLog log(LogLevel::kInfo);
  EXPECT_EQ(measured_costs(cpu, {{DType::kF32}, /*delta_rule=*/true}, profiles), second);
  EXPECT_THAT(log.lines, ::testing::IsEmpty());
  EXPECT_EQ(profiles.read(cpu).costs.at("1 thread"), second);
  EXPECT_EQ(second.linear.erase(DType::kF32), 1);
  EXPECT_GT(std::exchange(second.delta_rule, std::nullopt).value().at(0).seconds, 0);
  EXPECT_GT(std::exchange(second.dense_attention, std::nullopt).value().at(0).seconds, 0);
  EXPECT_EQ(second, first);
}

TEST(MeasuredCosts, ADeviceThatIsGoneIsAnErrorAndLeavesNoCosts) {
  const TempFolder folder;
  const ProfileFolder profiles(folder.path());
  const DeviceInfo gone{.id = "Gone0", .kind = "npu"};
  EXPECT_THAT(refusal(ErrorKind::kDevice, [&] { measured_costs(gone, {}, profiles); }),
              HasSubstr("cannot measure Gone0"));
  EXPECT_EQ(profiles.read(gone), DeviceProfile());
}

}  // namespace
}  // namespace triga::test
