#include "placement/placed_graph.h"

#include <algorithm>
#include <cmath>

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "placement/kv_room.h"
#include "placement/layer_split.h"
#include "placement/report.h"
#include "placement/test_board.h"
#include "platform/resources.h"
#include "support/refusal.h"

namespace triga::test {
namespace {

using ::testing::ElementsAre;

size_t pick(size_t least, size_t most) { return *rc::gen::resize(100, rc::gen::inRange(least, most + 1)); }

bool is_attention(const Node& node) { return std::holds_alternative<op::PagedAttention>(node.op); }

// A graph on a board, beside the same on the CPU alone.
struct Twins {
  Twins(const Graph& graph, const Board& board)
      : placed(graph, board.placement),
        session(placed),
        alone_(graph, Board(0).placement),
        expected_(alone_, board.placement.kv_format) {}

  bool agree(const std::vector<Session::Feed>& feeds) { return session.step(feeds) == expected_.step(feeds); }
  void rewind(size_t sequence, size_t length) {
    session.rewind(sequence, length);
    expected_.rewind(sequence, length);
  }

  PlacedGraph placed;
  Session session;

 private:
  PlacedGraph alone_;
  Session expected_;
};

// Nodes are refused for good, in one phase, or at a number of rows that shows only in a run. So keys and
// values pass back and forth, into blocks that are half full or used again.
RC_GTEST_PROP(PlacedGraph, AnyPlacementGivesTheCpusBits, ()) {
  const Graph graph = make_decoder(3);
  Board board(pick(1, 2));
  board.placement.kv_format = {*rc::gen::element(DType::kF16, DType::kF32, DType::kQ8_0), pick(1, 6)};
  board.placement.min_offload_rows = *rc::gen::element<size_t>(0, 0, 4);
  for (size_t i = 0; i + 1 < board.placement.devices.size(); ++i) {
    std::map<std::string, std::pair<size_t, size_t>> refused_rows;
    for (const Node& node : graph.nodes) {
      const size_t first = pick(1, 3);
      if (pick(0, is_attention(node) ? 1 : 5) == 0)
        refused_rows[node.name] = {first, *rc::gen::element(first, size_t{5}, SIZE_MAX)};
    }
    board.npu(i).refuses = [refused_rows](const Node& node, const NodeUse& use) {
      const auto rows = refused_rows.find(node.name);
      return rows != refused_rows.end() && rows->second.first <= use.rows && use.rows <= rows->second.second;
    };
  }

  Twins twins(graph, board);
  for (int step = 0; step < 8; ++step) {
    std::vector<Session::Feed> feeds;
    for (size_t sequence = 0; sequence < Session::kSequences; ++sequence) {
      if (pick(0, 5) == 0) twins.rewind(sequence, pick(0, twins.session.length(sequence)));
      if (sequence == 0 || pick(0, 2) == 0) feeds.push_back({sequence, pick(0, 1) == 0 ? 1 : pick(1, 8)});
    }
    RC_ASSERT(twins.agree(feeds));
  }
}

TEST(PlacedGraph, LinearsOfOneInputShareACallPastTheNodesBetweenThem) {
  Board board(1);
  board.npu().refuses = [](const Node& node, const NodeUse&) { return node.op_name() != "linear"; };
  Twins twins(make_decoder(2), board);
  EXPECT_TRUE(twins.agree({{0, 5}}));

  std::vector<std::string> calls;
  const Route& route = twins.placed.route(kPrefill);
  for (const Route::Leg& leg : route.legs()) {
    if (leg.device == kHost) continue;
    calls.emplace_back();
    for (size_t node = leg.nodes.begin; node < leg.nodes.end; ++node)
      calls.back() += route.graph().nodes[node].name + " ";
  }
  EXPECT_THAT(calls, ElementsAre("layers.0.q layers.0.k layers.0.v ", "layers.0.o ",
                                 "layers.1.q layers.1.k layers.1.v ", "layers.1.o ", "lm_head "));
  EXPECT_EQ(board.npu().calls, calls.size());
}

TEST(PlacedGraph, AShapeRefusedInARunTakesADetourAndOthersDoNot) {
  Board board(1);
  board.npu().refuses = [](const Node& node, const NodeUse& use) {
    return is_attention(node) && use.rows == 7;
  };
  Twins twins(make_decoder(4), board);
  size_t on_host = 0;
  for (const size_t tokens : {5, 7, 1, 6, 7}) {
    EXPECT_TRUE(twins.agree({{0, tokens}}));
    EXPECT_EQ(twins.placed.nodes_run()[kHost], on_host += tokens == 7 ? 4 : 0);
  }
  EXPECT_EQ(twins.placed.detour(kDecode), nullptr);
}

TEST(PlacedGraph, AStepThatTheDeviceHasNoMemoryForLosesItsAttentionAndThenAll) {
  Board board(1);
  board.npu().fits = [](const Node& node, size_t rows) { return rows < (is_attention(node) ? 8 : 16); };
  Twins twins(make_decoder(2), board);
  for (const size_t tokens : {4, 8, 3}) EXPECT_TRUE(twins.agree({{0, tokens}}));
  EXPECT_EQ(twins.placed.nodes_run()[kHost], 2);
  for (const size_t tokens : {16, 2}) EXPECT_TRUE(twins.agree({{0, tokens}}));
  EXPECT_EQ(twins.placed.nodes_run()[kHost], 2 + twins.placed.graph().nodes.size());
}

TEST(PlacedGraph, AKvCacheThatCannotBeAllocatedShrinksAndThenMovesIfItMay) {
  Board board(1);
  board.npu().most_kv_blocks = 30;
  const KvFormat format = board.placement.kv_format;
  PlacedGraph named(make_decoder(2), board.placement);
  const std::vector<KvSizes> choices = {{100}, {50}, {25}, {10}};
  EXPECT_EQ(named.make_kv(format, choices)->sizes().blocks, 25);
  refusal(ErrorKind::kOutOfMemory, [&] { named.make_kv(format, std::span(choices).first(2)); });

  board.placement.binding = false;
  PlacedGraph unnamed(make_decoder(2), board.placement);
  EXPECT_EQ(unnamed.make_kv(format, std::span(choices).first(2))->sizes().blocks, 100);
  EXPECT_THAT(unnamed.route(kDecode).kv_devices(), ElementsAre(kHost, kHost));
}

TEST(PlacedGraph, OnlyADeviceThatHasRunANodeIsSaidToHave) {
  Board board(1);
  board.placement.min_offload_rows = 10;
  PlacedGraph placed(make_decoder(1), board.placement);
  Session(placed).step({{0, 9}});
  EXPECT_THAT(devices_in_use(placed), ElementsAre(&placed.host().info()));
}

TEST(PlacedGraph, AStepRunsOnThePinnedCpusAndGivesItsThreadBack) {
  const std::vector<size_t> allowed = allowed_cpus();
  Board board(1);
  board.placement.pinned_cpus = {allowed.back()};
  std::vector<size_t> in_step;
  board.npu().fits = [&](const Node&, size_t) { return !(in_step = allowed_cpus()).empty(); };
  PlacedGraph placed(make_decoder(1), board.placement);
  Session(placed).step({{0, 2}});
  EXPECT_EQ(in_step, board.placement.pinned_cpus);
  EXPECT_EQ(allowed_cpus(), allowed);
}

TEST(PlacedGraph, AKvCacheThatTheDeviceCannotUseKeepsItsFormatOnTheHost) {
  Board board(1);
  board.npu().refuses = [](const Node& node, const NodeUse& use) {
    return is_attention(node) && use.kv_format.dtype != DType::kF16;
  };
  PlacedGraph placed(make_decoder(2), board.placement);
  EXPECT_THAT(placed.route(kDecode).kv_devices(), ElementsAre(1, 1));
  EXPECT_EQ(placed.make_kv({DType::kQ8_0, 4}, {.blocks = 8})->format().dtype, DType::kQ8_0);
  EXPECT_THAT(placed.route(kDecode).kv_devices(), ElementsAre(kHost, kHost));
}

TEST(PlacedGraph, ALostDeviceFailsItsRunAndIsReplacedOnlyIfNoOneNamedIt) {
  for (const bool binding : {true, false}) {
    Board board(1);
    board.placement.binding = binding;
    PlacedGraph placed(make_decoder(2), board.placement);
    Session session(placed);
    board.npu().lost = true;
    const auto run = [&] { return session.step({{1, 3}}); };
    EXPECT_THAT(refusal(ErrorKind::kDevice, [&] { session.step({{0, 3}}); }), HasSubstr("NPU0 is lost"));
    if (binding) {
      refusal(ErrorKind::kDevice, run);
    } else {
      EXPECT_TRUE(std::ranges::all_of(run(), [](float logit) { return std::isfinite(logit); }));
      EXPECT_THAT(placed.nodes_run(), ElementsAre(placed.graph().nodes.size(), 0));
    }
  }
}

TEST(PlacedGraph, ADeviceIsToldTheStepsSizesAndWhetherToBeInvariant) {
  Board board(1);
  board.placement.step_outputs = 7;
  board.placement.batch_invariant = true;
  const PlacedGraph placed(make_decoder(1), board.placement);
  EXPECT_THAT(board.npu().compiled_with, ::testing::FieldsAre(true, true, 64, 7, false));
}

TEST(PlacedGraph, AnInvariantOneFailsAStepRatherThanTakeADetour) {
  Board board(1);
  board.placement.batch_invariant = true;
  board.npu().refuses = [](const Node& node, const NodeUse& use) {
    return is_attention(node) && use.rows == 7;
  };
  board.npu().fits = [](const Node&, size_t rows) { return rows != 9; };
  PlacedGraph placed(make_decoder(2), board.placement);
  Session session(placed);
  EXPECT_THAT(refusal(ErrorKind::kUnsupported, [&] { session.step({{0, 7}}); }),
              AllOf(HasSubstr("NPU0 refuses layers.0.attend"), HasSubstr("batch-invariant")));
  refusal(ErrorKind::kOutOfMemory, [&] { session.step({{1, 9}}); });
  session.step({{2, 8}});
  EXPECT_THAT(placed.nodes_run(), ElementsAre(0, placed.graph().nodes.size()));
}

TEST(PlacedGraph, AnInvariantOneKeepsOneRouteWhenTheKvFormatMovesAttention) {
  Board board(1);
  board.placement.batch_invariant = true;
  board.npu().refuses = [](const Node& node, const NodeUse& use) {
    return is_attention(node) && use.kv_format.dtype == DType::kQ8_0 && use.rows > 1;
  };
  PlacedGraph placed(make_decoder(2), board.placement);
  placed.accept({DType::kQ8_0, 4});
  EXPECT_EQ(&placed.route(kDecode), &placed.route(kPrefill));
  EXPECT_THAT(placed.route(kDecode).kv_devices(), ElementsAre(kHost, kHost));
}

TEST(PlacedGraph, OnlyTheDeviceThatMakesTheResultDraws) {
  for (const std::string filter : {"", "layers\\.0\\.add", "lm_head"}) {
    Board board(1);
    board.npu().draws = true;
    board.placement.op_filter = filter;
    PlacedGraph placed(make_decoder(2), board.placement);
    std::vector<Draw> draws = {{.token = -5}, {.wanted = true, .token = -5}};
    const std::vector<float> logits = Session(placed).step({{0, 3}, {1, 2}}, draws);
    const auto second = std::span(logits).last(kVocabulary);
    const bool can_draw = filter != "lm_head";
    EXPECT_EQ(draws[0].token, -5);
    EXPECT_EQ(draws[1].wanted, can_draw);
    EXPECT_EQ(draws[1].token, can_draw ? std::ranges::max_element(second) - second.begin() : -5);
  }
}

TEST(PlacedGraph, ScratchThatADeviceHasTakenIsNotKeptFromTheKvCacheAgain) {
  Board board(1);
  PlacedGraph placed(make_decoder(2), board.placement);
  const auto room = [&] { return kv_rooms(placed, board.placement.kv_format).at(0).free_bytes; };
  EXPECT_EQ(room(), board.npu().memory - scratch_bytes(placed.graph(), board.placement));
  board.npu().scratch = 1000;
  EXPECT_EQ(room(), board.npu().memory);
}

TEST(PlacedGraph, TheReportHasWhatFallsBackAndWhatThatCopies) {
  Board board(1);
  board.placement.op_filter = "layers\\.0\\.add";
  board.placement.devices[1].quarantined = {"lm_head"};
  const PlacedGraph placed(make_decoder(2), board.placement);
  // Out go the embedding, the angles and o; in come the sum and the angles: 3 x 64 + 2 x 32 floats.
  EXPECT_THAT(
      describe_placement(placed),
      ElementsAre("every step: 25 nodes on NPU0, 2 nodes on CPU; 2 round trips a step, copying 1.0 kB a "
                  "token and 256 B an output",
                  "  on CPU, by the op filter: add (layers.0.add)",
                  "  on CPU, quarantined: linear (lm_head)"));
}

}  // namespace
}  // namespace triga::test
