// Placing encoders, and text models that take their rows.
#include <algorithm>
#include <numeric>

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "base/arithmetic.h"
#include "placement/device_choice.h"
#include "placement/kv_room.h"
#include "placement/layer_split.h"
#include "placement/media_graphs.h"
#include "placement/report.h"
#include "placement/test_board.h"
#include "support/random_tensor.h"
#include "support/refusal.h"

namespace triga::test {
namespace {

using ::testing::ElementsAre;

size_t any_of(size_t least, size_t most) { return *rc::gen::resize(100, rc::gen::inRange(least, most + 1)); }

Board encoder_board(size_t accelerators) {
  Board board(accelerators);
  board.placement.is_encoder = true;
  board.placement.step_tokens = 256;
  board.placement.step_outputs = 64;
  return board;
}

std::vector<float> encode(PlacedGraph& placed, size_t rows) {
  const Graph& graph = placed.graph();
  std::mt19937 random(1);
  std::vector<float> pixels = random_floats(random, rows * graph.nodes[0].width);
  const std::array inputs = {pixels.data()};
  const std::vector<TokenId> table_rows(rows, 3);
  std::vector<uint32_t> positions(rows);
  std::iota(positions.begin(), positions.end(), 0);
  std::vector<uint32_t> outputs;
  for (uint32_t row = 0; row < rows; row += graph.merged_rows()) outputs.push_back(row);
  const BatchSequence sequence{.rows = rows};

  std::vector<float> result(outputs.size() * graph.nodes.back().width);
  StepWorkspace workspace = placed.make_workspace(rows);
  placed.run({table_rows, positions, {&sequence, 1}, outputs, {}, inputs}, workspace,
             *placed.make_kv({}, KvSizes()), result.data());
  return result;
}

std::vector<float> encode_on_cpu(const Graph& graph, size_t rows) {
  PlacedGraph alone(graph, encoder_board(0).placement);
  return encode(alone, rows);
}

size_t device_of(const PlacedGraph& placed, std::string_view node) {
  return placed.route(kPrefill).assignment()[index_of(placed.graph(), node)].device;
}

RC_GTEST_PROP(Encoder, AnyPlacementGivesTheCpusBits, ()) {
  const Graph graph = SmallEncoder().build();
  const Board board = encoder_board(any_of(1, 2));
  for (size_t i = 0; i + 1 < board.placement.devices.size(); ++i) {
    std::map<std::string, size_t> most_rows;
    for (const Node& node : graph.nodes)
      most_rows[node.name] = *rc::gen::element<size_t>(0, SIZE_MAX, SIZE_MAX);
    board.npu(i).refuses = [most_rows](const Node& node, const NodeUse& use) {
      return use.rows > most_rows.at(node.name);
    };
  }
  PlacedGraph placed(graph, board.placement);
  const size_t rows = 4 * any_of(1, 6);
  RC_ASSERT(encode(placed, rows) == encode_on_cpu(graph, rows));
  RC_ASSERT(std::reduce(placed.nodes_run().begin(), placed.nodes_run().end()) == graph.body().size());
}

TEST(Encoder, IsPlannedForItsLongStepsAloneAndItsInputsRunNowhere) {
  const Board board = encoder_board(1);
  board.npu().refuses = [](const Node&, const NodeUse& use) { return use.rows < 64; };
  const PlacedGraph placed(SmallEncoder().build(), board.placement);
  EXPECT_THAT(placed.route(kDecode).node_counts(), ElementsAre(0, placed.graph().body().size()));
  EXPECT_THAT(describe_placement(placed),
              ElementsAre(::testing::StartsWith(
                  "vision, every step: 36 nodes on NPU0; 1 round trip a step, copying 384 B a token")));
}

TEST(Encoder, APieceThatDoesNotFitTakesADetourWithAttentionOnTheHost) {
  const Graph graph = SmallEncoder().build();
  const Board board = encoder_board(1);
  board.npu().fits = [](const Node& node, size_t rows) {
    return node.op_name() != "dense_attention" || rows <= 256;
  };
  PlacedGraph placed(graph, board.placement);
  EXPECT_EQ(encode(placed, 260), encode_on_cpu(graph, 260));
  EXPECT_EQ(encode(placed, 8), encode_on_cpu(graph, 8));
  EXPECT_EQ(placed.nodes_run()[kHost], 2);
}

TEST(Encoder, ItsLayersAreSplitOverAListOrAreRefusedWithAWayOut) {
  const Graph graph = SmallEncoder{.layers = 4}.build();
  const Board board = encoder_board(2);
  const PlacedGraph placed(graph, board.placement);
  EXPECT_EQ(device_of(placed, "vision.layers.1.attn.attend"), 1);
  EXPECT_EQ(device_of(placed, "vision.layers.2.attn.attend"), 2);

  board.npu(0).memory = board.npu(1).memory = scratch_bytes(graph, board.placement);
  EXPECT_THAT(refusal(ErrorKind::kOutOfMemory, [&] { make_plan(graph, board.placement); }),
              HasSubstr("--stage-device vision=cpu"));
}

// Attention grows with the square of the rows, and the copies that it needs do not.
TEST(Encoder, ByCostAttentionIsOffloadedOnceThePiecesAreLarge) {
  Board board = encoder_board(1);
  board.placement.by_cost = true;
  board.npu().refuses = [](const Node& node, const NodeUse&) { return node.op_name() != "dense_attention"; };
  board.placement.devices[kHost].costs = {.linear = {{DType::kF32, {{1, 0}}}},
                                          .dense_attention = {{{1, 1e-10}}}};
  board.placement.devices[1].costs = {.per_byte = 1e-9, .dense_attention = {{{1, 1e-11}}}};
  for (const auto& [rows, device] : {std::pair{128, kHost}, {256, 1}}) {
    board.placement.step_tokens = rows;
    EXPECT_EQ(device_of({SmallEncoder().build(), board.placement}, "vision.layers.0.attn.attend"), device);
  }
}

TEST(Stages, WhatTheEncoderHasYetToTakeIsNotGivenToLayersOrToTheCache) {
  const Graph graph = make_decoder(2);
  Board board(1);
  board.npu().memory = 4 * kMiB;
  const auto room = [&] {
    PlacedGraph placed(graph, board.placement);
    return kv_rooms(placed, board.placement.kv_format).at(0).free_bytes;
  };
  const size_t alone = room();
  board.placement.devices[1].reserved_bytes = kMiB;
  EXPECT_EQ(room(), alone - kMiB);
  board.placement.devices[1].reserved_bytes = 4 * kMiB;
  EXPECT_THAT(refusal(ErrorKind::kOutOfMemory, room), HasSubstr("the layers need"));
}

TEST(Stages, AStagesOwnDeviceComesFirstAndNoLayersKeepTheEncoderOnTheCpu) {
  const auto ids = [](const ParallelConfig& config, std::string_view stage) {
    return choose_devices(config, {}, stage).ids();
  };
  const ParallelConfig config{.device = "cpu", .stage_devices = {{"vision", "reference"}}};
  EXPECT_THAT(ids(config, "vision"), ElementsAre("REFERENCE"));
  EXPECT_THAT(ids(config, "text"), ElementsAre("CPU"));
  EXPECT_THAT(ids({.device = "npu", .offload_layers = 0}, "audio"), ElementsAre("CPU"));
}

// One sequence of a speech model, whose blocks are used again for each recording.
class Listening {
 public:
  Listening(const Graph& graph, const Placement& placement)
      : placed_(graph, placement),
        memory_slots_(graph.kv_parts()[0].memory_slots),
        blocks_(ceil_div(memory_slots_ + 64, placement.kv_format.block_tokens)),
        kv_(placed_.make_kv(placement.kv_format, {.blocks = blocks_.size()})),
        workspace_(placed_.make_workspace(8)) {
    std::iota(blocks_.rbegin(), blocks_.rend(), 0);
  }

  // In two parts, which meet at `cut`.
  void hear(size_t cut) {
    constexpr size_t kRow = 4 * MediaDecoder::kWidth;
    const std::vector<float> rows = random_floats(random_, memory_slots_ * kRow);
    placed_.write_memory(*kv_, {blocks_, 0, cut}, rows.data());
    placed_.write_memory(*kv_, {blocks_, cut, memory_slots_ - cut}, &rows[cut * kRow]);
    length_ = 0;
  }

  std::vector<float> step(size_t tokens) {
    const BatchSequence sequence{0, tokens, memory_slots_ + length_, blocks_};
    std::vector<TokenId> ids;
    std::vector<uint32_t> positions;
    for (size_t i = 0; i < tokens; ++i) {
      ids.push_back(static_cast<TokenId>(random_() % MediaDecoder::kVocabulary));
      positions.push_back(length_++);
    }
    const auto last = static_cast<uint32_t>(tokens - 1);
    std::vector<float> logits(MediaDecoder::kVocabulary);
    placed_.run({ids, positions, {&sequence, 1}, {&last, 1}}, workspace_, *kv_, logits.data());
    return logits;
  }

 private:
  PlacedGraph placed_;
  size_t memory_slots_;
  std::vector<uint32_t> blocks_;
  std::unique_ptr<PlacedKv> kv_;
  StepWorkspace workspace_;
  std::mt19937 random_{1};
  uint32_t length_ = 0;
};

// Attention is refused in one phase, or at a number of rows that shows only in a run.
RC_GTEST_PROP(Memory, ReachesWhicheverDeviceAttends, ()) {
  const size_t slots = any_of(2, 13);
  const Graph graph = MediaDecoder{.memory_slots = slots}.build();
  Board board(1);
  board.placement.kv_format = {*rc::gen::element(DType::kF16, DType::kF32), any_of(1, 6)};
  std::map<std::string, std::pair<size_t, size_t>> refused_rows;
  for (const Node& node : graph.nodes) {
    if (node.op_name() != "paged_attention") continue;
    const size_t first = any_of(1, 3);
    refused_rows[node.name] = {first, *rc::gen::element(size_t{0}, first, SIZE_MAX)};
  }
  board.npu().refuses = [refused_rows](const Node& node, const NodeUse& use) {
    const auto rows = refused_rows.find(node.name);
    return rows != refused_rows.end() && rows->second.first <= use.rows && use.rows <= rows->second.second;
  };
  Placement alone = Board(0).placement;
  alone.kv_format = board.placement.kv_format;

  Listening placed(graph, board.placement);
  Listening expected(graph, alone);
  for (int step = 0; step < 10; ++step) {
    if (step == 0 || any_of(0, 3) == 0) {
      const size_t cut = any_of(1, slots - 1);
      placed.hear(cut);
      expected.hear(cut);
    }
    const size_t tokens = any_of(1, 4);
    RC_ASSERT(placed.step(tokens) == expected.step(tokens));
  }
}

}  // namespace
}  // namespace triga::test
