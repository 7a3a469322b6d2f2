// Checks of encoders, and of text models that take their rows.
#include <cmath>
#include <set>

#include <gmock/gmock.h>

#include "placement/device_choice.h"
#include "placement/media_graphs.h"
#include "placement/verify/fingerprint.h"
#include "verify/faulty_device.h"

namespace triga::test {
namespace {

using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::HasSubstr;

constexpr verify::StageFacts kEncoder{.is_encoder = true};
constexpr verify::StageFacts kTwoWay{.two_way_tokens = 256};

verify::Settings fully(verify::StageFacts stage) {
  return {.depth = ModelCheck::Depth::kFull, .threads = 1, .stage = stage};
}

verify::Report expect_passes(Device& device, const Graph& graph, const verify::Settings& settings) {
  verify::Report report = check(device, graph, settings);
  for (const Fault& fault : report.check.faults)
    ADD_FAILURE() << fault.node << ", " << fault.detail << ": " << fault.error << " > " << fault.tolerance;
  EXPECT_EQ(report.check.unusable, "");
  EXPECT_TRUE(report.output && report.output->passed());
  EXPECT_EQ(report.nodes_tried, graph.body().size());
  return report;
}

// Of the short check.
std::vector<Fault> faults_of(Faults faults, const Graph& graph, verify::StageFacts stage) {
  FaultyDevice device(std::move(faults));
  return check(device, graph, {.threads = 1, .stage = stage}).check.faults;
}

template <class Predicate>
Faults wrong_when(Predicate when) {
  return {.on_device = [=](const Computed& result) {
    if (when(result)) result.perturb(0.01F);
  }};
}

TEST(Media, TheCpuPassesWithEveryKindOfMergeAndOfWeight) {
  for (const SmallEncoder& encoder :
       {SmallEncoder{}, {DType::kBF16, {16}}, {DType::kQ8_0, {2, true}}, {DType::kF16, {1}}})
    expect_passes(*open_device("CPU", 1), encoder.build(), fully(kEncoder));
}

TEST(Media, TheCpuPassesWithRowsOfMediaTwoWaySpansAndMemory) {
  const auto cpu = open_device("CPU", 1);
  expect_passes(*cpu, MediaDecoder().build(), fully({}));
  expect_passes(*cpu, MediaDecoder{.window = 6}.build(), fully(kTwoWay));
  for (const DType dtype : {DType::kF16, DType::kQ8_0}) {
    verify::Settings settings = fully({});
    settings.kv_format.dtype = dtype;
    expect_passes(*cpu, MediaDecoder{.memory_slots = 75, .positions = 12}.build(), settings);
  }
}

TEST(Media, CoarseArithmeticInAnEncoderPassesIfDeclaredAndFailsIfNot) {
  const Graph graph = SmallEncoder().build();
  for (const Precision inputs : {Precision::kF16, Precision::kInt8Blocks}) {
    FaultyDevice honest({.declared = {.inputs = inputs}});
    EXPECT_GT(expect_passes(honest, graph, fully(kEncoder)).closest, 0.1);
    EXPECT_THAT(faults_of({.actual_inputs = inputs}, graph, kEncoder),
                ElementsAre(Field(&Fault::op, "linear")));
  }
}

TEST(Media, EachOpOfAnEncoderIsNamedAndQuarantined) {
  const Graph graph = SmallEncoder().build();
  for (const std::string_view op :
       {"layer_norm", "dense_attention", "gelu", "gelu_tanh", "merge_rows", "concat"}) {
    SCOPED_TRACE(op);
    std::vector<std::string> nodes;
    for (const Node& node : graph.nodes) {
      if (node.op_name() == op) nodes.push_back(node.name);
    }
    FaultyDevice device(wrong_when([=](const Computed& result) { return result.is(op); }));
    const verify::Report report = check(device, graph, fully(kEncoder));
    ASSERT_THAT(report.check.faults, ElementsAre(Field(&Fault::op, op)));
    EXPECT_EQ(report.check.faults[0].condition, Fault::Condition::kAlways);
    EXPECT_NEAR(report.check.faults[0].error, 0.01, 1e-3);
    EXPECT_EQ(report.check.faults[0].quarantined, nodes);
    EXPECT_TRUE(report.output.value().passed());
  }
}

TEST(Media, OneFormOfGeluForTheOtherIsAFault) {
  const Faults faults{.misreads_op = [](Op& op) {
    if (std::holds_alternative<op::Gelu>(op)) op = op::GeluTanh();
  }};
  EXPECT_THAT(faults_of(faults, SmallEncoder().build(), kEncoder), ElementsAre(Field(&Fault::op, "gelu")));
}

TEST(Media, AnEncoderIsTriedAtItsFullSizeAndNeverWithOneRow) {
  const Graph graph = SmallEncoder{.merge = {1}}.build();
  const auto with = [&](std::string_view op, size_t least, size_t most, const Graph& of) {
    return faults_of(wrong_when([=](const Computed& result) {
                       return result.is(op) && least <= result.rows() && result.rows() <= most;
                     }),
                     of, kEncoder);
  };
  EXPECT_THAT(with("linear", 1, 1, graph), ElementsAre());
  EXPECT_THAT(with("dense_attention", 512, 512, graph),
              ElementsAre(Field(&Fault::detail, HasSubstr("but not in a short one"))));
  // The edge is a whole number of groups.
  EXPECT_THAT(with("layer_norm", 101, 512, SmallEncoder().build()),
              ElementsAre(Field(&Fault::detail, "with 104 rows or more")));
  EXPECT_THAT(with("concat", 100, 512, SmallEncoder().build()),
              ElementsAre(Field(&Fault::detail, "with 400 rows or more")));
}

TEST(Media, ASpanThatIsTakenForCausalIsAFaultOnlyInAModelThatHasThem) {
  const Graph graph = MediaDecoder().build();
  for (const size_t most : {0, 64}) {
    const Faults faults{.misreads = [=](const Node&, BatchSequence& sequence) {
      sequence.two_way.end = std::min(sequence.two_way.end, sequence.two_way.begin + most);
    }};
    EXPECT_THAT(faults_of(faults, graph, kTwoWay), ElementsAre(Field(&Fault::op, "paged_attention")));
    EXPECT_THAT(faults_of(faults, graph, {}), ElementsAre());
  }
}

TEST(Media, AxesThatAreTakenForOneAreAFault) {
  const Faults faults{.misreads_op = [](Op& op) {
    if (auto* angles = std::get_if<op::RopeAngles>(&op)) angles->axes.clear();
  }};
  EXPECT_THAT(faults_of(faults, MediaDecoder().build(), {}), ElementsAre(Field(&Fault::op, "rope_angles")));
  EXPECT_THAT(faults_of(faults, SmallEncoder().build(), kEncoder),
              ElementsAre(Field(&Fault::op, "rope_angles")));
}

TEST(Media, MemoryThatIsMisreadCostsOnlyTheNodesOfThatKind) {
  for (const bool reads_memory : {true, false}) {
    const Faults faults{.misreads_op = [=](Op& op) {
      auto* attention = std::get_if<op::PagedAttention>(&op);
      if (attention != nullptr && attention->reads_memory == reads_memory) --attention->memory_slots;
    }};
    const std::string name = reads_memory ? ".cross.attend" : ".attn.attend";
    EXPECT_THAT(faults_of(faults, MediaDecoder{.memory_slots = 75}.build(), {}),
                ElementsAre(Field(&Fault::quarantined, ElementsAre("layers.0" + name, "layers.1" + name))));
  }
}

TEST(Media, FingerprintsTellApartWhatMediaChangesInAnOp) {
  std::set<std::string> all;
  const auto add = [&](Graph graph, const std::function<void(Op&)>& change) {
    for (Node& node : graph.nodes) change(node.op);
    return all.insert(verify::fingerprint(graph, DType::kF16)).second;
  };
  const auto changing = []<class Kind>(const Kind&, auto change) {
    return [=](Op& op) {
      if (auto* found = std::get_if<Kind>(&op)) change(*found);
    };
  };
  const Graph encoder = SmallEncoder().build();
  const Graph speech = MediaDecoder{.memory_slots = 8}.build();
  for (const Graph* graph : {&encoder, &speech}) EXPECT_TRUE(add(*graph, [](Op&) {}));
  EXPECT_TRUE(add(encoder, changing(op::RopeAngles(), [](auto& op) { op.axes[3] = 2; })));
  EXPECT_TRUE(add(encoder, changing(op::DenseAttention(), [](auto& op) { op = {1, 64, op.scale}; })));
  EXPECT_TRUE(add(encoder, changing(op::LayerNorm(), [](auto& op) { op.bias[0] = 1; })));
  EXPECT_TRUE(add(encoder, changing(op::MergeRows(), [](auto& op) { op.average = true; })));
  EXPECT_TRUE(add(speech, changing(op::Embed(), [](auto& op) { op.by_position = false; })));
  EXPECT_TRUE(add(speech, changing(op::PagedAttention(), [](auto& op) { op.memory_slots = 9; })));
  EXPECT_TRUE(add(speech, changing(op::PagedAttention(), [](auto& op) { op.reads_memory = false; })));
}

}  // namespace
}  // namespace triga::test
