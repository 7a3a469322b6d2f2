// Placing the stages of a robot policy.
#include <numeric>

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "base/arithmetic.h"
#include "placement/layer_split.h"
#include "placement/media_graphs.h"
#include "placement/place.h"
#include "placement/report.h"
#include "placement/test_board.h"
#include "support/new_count.h"
#include "support/random_tensor.h"
#include "support/refusal.h"

namespace triga::test {
namespace {

constexpr size_t kChunkRows = 10;
constexpr size_t kMostPrefixRows = 30;

Board expert_board(size_t accelerators) {
  Board board(accelerators);
  board.placement.is_policy_stage = true;
  board.placement.step_tokens = board.placement.step_outputs = kChunkRows;
  board.placement.context_tokens = kMostPrefixRows + kChunkRows;
  return board;
}

// An expert, whose blocks are used again for each prefix. Its calls allocate nothing of their own.
class Acting {
 public:
  explicit Acting(const Placement& placement)
      : placed_(SmallExpert().build(), placement),
        blocks_(ceil_div(placement.context_tokens, placement.kv_format.block_tokens)),
        kv_(placed_.make_kv(placement.kv_format, {.blocks = blocks_.size()})),
        workspace_(placed_.make_workspace(kChunkRows)) {
    std::iota(blocks_.rbegin(), blocks_.rend(), 0);
    std::iota(rows_.begin(), rows_.end(), 0);
  }

  void give(size_t slots) {
    std::ranges::shuffle(prefix_, random_);
    placed_.write_memory(*kv_, {blocks_, 0, slots}, prefix_.data());
    given_ = slots;
  }

  const std::vector<float>& step() {
    std::ranges::shuffle(actions_, random_);
    const BatchSequence sequence{
        .rows = kChunkRows, .cached = given_, .blocks = blocks_, .given_slots = given_};
    const std::array<TokenId, kChunkRows> ids{};
    const std::array inputs = {actions_.data()};
    placed_.run({ids, rows_, {&sequence, 1}, rows_, {}, inputs}, workspace_, *kv_, velocity_.data());
    return velocity_;
  }

 private:
  PlacedGraph placed_;
  std::vector<uint32_t> blocks_;
  std::unique_ptr<PlacedKv> kv_;
  StepWorkspace workspace_;
  std::mt19937 random_{1};
  std::vector<float> prefix_ = random_floats(random_, kMostPrefixRows * 4 * SmallExpert::kWidth);
  std::vector<float> actions_ = random_floats(random_, kChunkRows* SmallExpert::kWidth);
  std::vector<float> velocity_ = actions_;
  std::array<uint32_t, kChunkRows> rows_{};
  size_t given_ = 0;
};

// The device has no memory for attention in some steps, so the slots pass back and forth.
RC_GTEST_PROP(PolicyStages, GivenSlotsReachWhicheverDeviceAttends, ()) {
  Board board = expert_board(1);
  Placement alone = expert_board(0).placement;
  alone.kv_format = board.placement.kv_format = {DType::kF16, *rc::gen::element<size_t>(1, 3, 4, 16)};
  bool is_short = false;
  board.npu().fits = [&](const Node& node, size_t) {
    return !is_short || node.op_name() != "paged_attention";
  };

  Acting placed(board.placement);
  Acting expected(alone);
  for (int step = 0; step < 12; ++step) {
    if (step % 3 == 0) {
      const size_t slots = *rc::gen::resize(100, rc::gen::inRange<size_t>(1, kMostPrefixRows + 1));
      placed.give(slots);
      expected.give(slots);
    }
    is_short = *rc::gen::arbitrary<bool>();
    RC_ASSERT(placed.step() == expected.step());
  }
}

TEST(PolicyStages, OnTheCpuOnlyTheFirstPredictionAllocates) {
  Acting acting(expert_board(0).placement);
  acting.give(21);
  acting.step();
  const size_t before = calls_to_new();
  for (const size_t slots : {21, 13}) {
    acting.give(slots);
    acting.step();
    acting.step();
  }
  EXPECT_EQ(calls_to_new(), before);
}

TEST(PolicyStages, AnExpertTakesOneRouteForItsRealStepAndAllOfItsOutputs) {
  Board board = expert_board(1);
  board.npu().refuses = [](const Node&, const NodeUse& use) { return use.rows != kChunkRows; };
  for (const auto& [least_rows, device] :
       {std::pair<size_t, std::string>{0, "NPU0"}, {kChunkRows, "NPU0"}, {kChunkRows + 1, "CPU"}}) {
    board.placement.min_offload_rows = least_rows;
    const PlacedGraph placed(SmallExpert().build(), board.placement);
    EXPECT_THAT(describe_placement(placed).at(0),
                ::testing::StartsWith("expert, every step: 16 nodes on " + device));
  }
}

// Attention grows with the prefix, and the copies that it needs do not.
TEST(PolicyStages, ByCostAnExpertsAttentionIsOffloadedOnceThePrefixIsLong) {
  Board board = expert_board(1);
  board.placement.by_cost = true;
  board.npu().refuses = [](const Node& node, const NodeUse&) { return node.op_name() != "paged_attention"; };
  board.placement.devices[kHost].costs = {.attention = {{1, 1e-10}}, .linear = {{DType::kF32, {{1, 0}}}}};
  board.placement.devices[1].costs = {.per_byte = 1e-9, .attention = {{1, 1e-11}}};
  for (const auto& [slots, offloaded] : {std::pair<size_t, size_t>{128, 0}, {256, 2}}) {
    board.placement.context_tokens = slots;
    EXPECT_EQ(PlacedGraph(SmallExpert().build(), board.placement).route(kPrefill).node_counts()[1],
              offloaded);
  }
}

TEST(PolicyStages, EveryEarlierStageThatRunsOnADeviceKeepsItsRoomThere) {
  Board board = expert_board(1);
  const PlacedGraph first(SmallEncoder().build(), board.placement);
  const PlacedGraph second(SmallExpert().build(), board.placement);
  const PlacedGraph on_cpu(SmallExpert().build(), expert_board(0).placement);
  board.placement.offload_layers = 0;
  const PlacedGraph held_back(SmallExpert().build(), board.placement);
  const std::array stages = {&first, &on_cpu, &second, &held_back};
  EXPECT_EQ(bytes_to_reserve(board.npu(), stages), scratch_bytes(first.graph(), first.placement()) +
                                                       scratch_bytes(second.graph(), second.placement()));
  EXPECT_EQ(bytes_to_reserve(TestAccelerator("NPU1"), stages), 0);
}

TEST(PolicyStages, AStageThatDoesNotFitIsRefusedWithAWayOut) {
  const Board board = expert_board(1);
  board.npu().memory = kKiB;
  EXPECT_THAT(refusal(ErrorKind::kOutOfMemory, [&] { make_plan(SmallExpert().build(), board.placement); }),
              ::testing::AllOf(HasSubstr("the expert's layers"), HasSubstr("--stage-device expert=cpu")));
}

}  // namespace
}  // namespace triga::test
