// Recurrent state and windows, as they pass between devices.
#include <numeric>

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "graph/builder.h"
#include "placement/kv_room.h"
#include "placement/test_board.h"
#include "support/random_tensor.h"
#include "support/refusal.h"

namespace triga::test {
namespace {

constexpr size_t kWindow = 6;
constexpr size_t kBlockTokens = 4;
constexpr size_t kMostRows = 8;
constexpr size_t kRing = 5;  // blocks that hold a window and a step

size_t between(size_t least, size_t most) { return *rc::gen::resize(100, rc::gen::inRange(least, most + 1)); }

// Three layers, each a short convolution and then, if it has `windows`, attention.
Graph stateful_graph(const std::vector<size_t>& windows) {
  std::mt19937 random(1);
  const Weight table{random_tensor(random, DType::kQ8_0, {kVocabulary, kHidden}, 0.1F)};
  Builder g;
  Value x = g.embed("embed", {table});
  for (size_t layer = 0; layer < 3; ++layer) {
    const auto scope = g.scope("layers." + std::to_string(layer));
    x = g.add("conv_add", x, g.short_conv("conv", x, {3, random_floats(random, 3 * kHidden)}));
    if (!windows.empty())
      x = g.add("add", x, g.paged_attention("attend", x, x, x, {2, 2, 32, windows[layer], 0.2F}));
  }
  const Value logits = g.linear("lm_head", g.select_outputs("outputs", x), {table});
  return std::move(g).finish(logits);
}

// Feeds one sequence. With `slides`, its window goes round a few blocks.
class Feeder {
 public:
  Feeder(const Graph& graph, const Placement& placement, bool slides, size_t spare_slots = 1)
      : placed(graph, placement),
        kv_(placed.make_kv(placement.kv_format, {kBlocks, slides ? kRing : 0, 3, spare_slots})),
        workspace_(placed.make_workspace(kMostRows)),
        blocks_(kBlocks) {
    std::iota(blocks_.begin(), blocks_.end(), 0);
    for (size_t i = 0; slides && i < kBlocks; ++i) ring_.push_back(static_cast<uint32_t>(i % kRing));
  }

  std::vector<float> feed(size_t rows, uint32_t slot = 0) {
    std::vector<TokenId> ids(rows);
    for (TokenId& id : ids) id = static_cast<TokenId>(++fed_ * 37 % kVocabulary);
    const std::vector<uint32_t> positions(rows);
    const BatchSequence sequence{0, rows, length_, blocks_, ring_, slot_, slot};
    const auto last = static_cast<uint32_t>(rows - 1);
    std::vector<float> logits(kVocabulary);
    placed.run({ids, positions, {&sequence, 1}, {&last, 1}}, workspace_, *kv_, logits.data());
    length_ += rows;
    slot_ = slot;
    return logits;
  }
  void start_again() { length_ = 0; }

  PlacedGraph placed;

 private:
  static constexpr size_t kBlocks = 32;

  std::unique_ptr<PlacedKv> kv_;
  StepWorkspace workspace_;
  std::vector<uint32_t> blocks_;
  std::vector<uint32_t> ring_;
  size_t fed_ = 0;
  size_t length_ = 0;
  uint32_t slot_ = 0;
};

// Nodes are refused, or find no memory after others have run, at some numbers of rows.
RC_GTEST_PROP(PlacedState, AnyPlacementGivesTheCpusBits, ()) {
  const Graph graph =
      stateful_graph(between(0, 3) == 0 ? std::vector<size_t>() : std::vector<size_t>{kWindow, 0, 3});
  Board board(between(1, 2));
  board.placement.kv_format.block_tokens = kBlockTokens;
  board.placement.min_offload_rows = *rc::gen::element<size_t>(0, 0, 4);
  for (size_t i = 0; i + 1 < board.placement.devices.size(); ++i) {
    std::map<std::string, size_t> refused_rows;
    for (const Node& node : graph.nodes) refused_rows[node.name] = between(0, 1) == 0 ? between(1, 3) : 0;
    board.npu(i).refuses = [refused_rows](const Node& node, const NodeUse& use) {
      return refused_rows.at(node.name) == use.rows;
    };
    board.npu(i).fits = [name = graph.nodes[between(0, graph.nodes.size() - 1)].name,
                         short_at = between(1, 6)](const Node& node, size_t rows) {
      return node.name != name || rows != short_at;
    };
  }

  Feeder placed(graph, board.placement, /*slides=*/true);
  Board cpu(0);
  cpu.placement.kv_format = board.placement.kv_format;
  Feeder alone(graph, cpu.placement, /*slides=*/false);
  uint32_t slot = 0;
  for (int step = 0; step < 16; ++step) {
    if (between(0, 9) == 0) {
      placed.start_again();
      alone.start_again();
    }
    if (between(0, 2) == 0) slot = static_cast<uint32_t>(between(0, 2));
    const size_t rows = between(0, 1) == 0 ? 1 : between(1, kMostRows);
    RC_ASSERT(placed.feed(rows, slot) == alone.feed(rows));
  }
}

TEST(PlacedState, AStepThatHasWrittenOverItsStateIsNotRunAgain) {
  const Graph graph = stateful_graph({});
  Board board(1);
  board.placement.op_filter = "layers\\.0\\.conv";
  board.npu().fits = [](const Node& node, size_t rows) { return node.name != "layers.2.conv" || rows != 5; };
  Feeder spared(graph, board.placement, false);
  Feeder unspared(graph, board.placement, false, /*spare_slots=*/0);
  Feeder alone(graph, Board(0).placement, false);
  EXPECT_EQ(spared.feed(4), unspared.feed(4));
  alone.feed(4);
  EXPECT_EQ(spared.feed(5), alone.feed(5));
  EXPECT_EQ(spared.feed(1), alone.feed(1));
  refusal(ErrorKind::kOutOfMemory, [&] { unspared.feed(5); });
}

TEST(PlacedState, EachDeviceIsChargedForWhatItHolds) {
  Board board(1);
  board.placement.op_filter = "layers\\.0\\..*";
  PlacedGraph placed(stateful_graph({kWindow, 0, kWindow}), board.placement);
  const std::vector<KvRoom> rooms = kv_rooms(placed, {DType::kF32, kBlockTokens});
  constexpr size_t kBlock = kBlockTokens * 2 * kHidden * sizeof(float);
  constexpr size_t kSlot = 2 * kHidden * sizeof(float);
  EXPECT_EQ(rooms.at(0).costs, (KvCosts{0, kBlock, kSlot}));
  EXPECT_EQ(rooms.at(1).costs, (KvCosts{kBlock, kBlock, 2 * kSlot}));
}

}  // namespace
}  // namespace triga::test
