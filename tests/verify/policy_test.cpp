// Checks of a policy's prefix and expert.
#include <gmock/gmock.h>

#include "graph/builder.h"
#include "placement/device_choice.h"
#include "placement/verify/fingerprint.h"
#include "support/random_tensor.h"
#include "verify/faulty_device.h"

namespace triga::test {
namespace {

using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::HasSubstr;

constexpr verify::PolicyRun kPrefixRun{.rows = 90, .two_way = {0, 89}};
constexpr verify::PolicyRun kCausalExpertRun{.rows = 50, .given_slots = 75};
constexpr verify::PolicyRun kTwoWayExpertRun{.rows = 51, .given_slots = 75, .two_way = {1, 51}};

// Two layers. In an expert, the second sees only the prefix.
Graph policy_stage_graph(const verify::PolicyRun& run) {
  constexpr size_t kWidth = 64;
  std::mt19937 random(1);
  Builder g;
  const auto project = [&](std::string_view name, Value x) {
    return g.linear(name, x, {{random_tensor(random, DType::kF32, {kWidth, kWidth}, 0.125F)}});
  };
  Value x = g.input("rows", kWidth);
  for (size_t layer = 0; layer < 2; ++layer) {
    const auto scope = g.scope("layers." + std::to_string(layer));
    const op::PagedAttention attention{.heads = 2,
                                       .kv_heads = 2,
                                       .head_dim = 32,
                                       .scale = 0.5F,
                                       .reads_memory = layer == 1 && run.given_slots != 0};
    const Value q = project("q_proj", x);
    const Value k = project("k_proj", x);
    const Value v = project("v_proj", x);
    x = g.add("add", x, project("o_proj", g.paged_attention("attend", q, k, v, attention)));
  }
  const Value result = project("result", g.select_outputs("outputs", x));
  return std::move(g).finish(result);
}

verify::Report check_policy_stage(Device& device, const verify::PolicyRun& run, ModelCheck::Depth depth) {
  return check(device, policy_stage_graph(run),
               {.depth = depth, .step_tokens = run.rows, .threads = 1, .stage = {.policy = run}});
}

std::vector<Fault> policy_faults(Faults faults, const verify::PolicyRun& run) {
  FaultyDevice device(std::move(faults));
  return check_policy_stage(device, run, ModelCheck::Depth::kShort).check.faults;
}

auto quarantines(auto... nodes) { return ElementsAre(Field(&Fault::quarantined, ElementsAre(nodes...))); }

TEST(PolicyStages, HonestDevicesPassEachKindOfRun) {
  FaultyDevice coarse({.declared = {.inputs = Precision::kF16}});
  const std::unique_ptr<Device> cpu = open_device("CPU", 1);
  for (Device* device : {cpu.get(), static_cast<Device*>(&coarse)}) {
    for (const verify::PolicyRun& run : {kPrefixRun, kCausalExpertRun, kTwoWayExpertRun}) {
      const verify::Report report = check_policy_stage(*device, run, ModelCheck::Depth::kFull);
      EXPECT_THAT(report.check.faults, ElementsAre());
      EXPECT_EQ(report.check.unusable, "");
      EXPECT_LT(report.output.value().error, 0.01);
      EXPECT_EQ(report.nodes_tried, policy_stage_graph(run).body().size());
    }
  }
}

TEST(PolicyStages, ASpanThatIsCausalOrHasTheStateInItIsAFault) {
  const Faults causal{.misreads = [](const Node&, BatchSequence& sequence) { sequence.two_way = {}; }};
  const Faults whole{.misreads = [](const Node&, BatchSequence& sequence) {
    sequence.two_way = {sequence.cached, sequence.cached + sequence.rows};
  }};
  for (const Faults& faults : {causal, whole}) {
    EXPECT_THAT(policy_faults(faults, kPrefixRun), quarantines("layers.0.attend", "layers.1.attend"));
    EXPECT_THAT(policy_faults(faults, kTwoWayExpertRun), quarantines("layers.0.attend"));
  }
  EXPECT_THAT(policy_faults(causal, kCausalExpertRun), ElementsAre());
}

TEST(PolicyStages, APrefixThatIsMisreadCostsOnlyTheNodesOfThatKind) {
  const Faults one_short{.misreads = [](const Node&, BatchSequence& sequence) { --sequence.given_slots; }};
  EXPECT_THAT(policy_faults(one_short, kCausalExpertRun), quarantines("layers.1.attend"));

  const Faults unseen{.misreads_op = [](Op& op) {
    auto* attention = std::get_if<op::PagedAttention>(&op);
    if (attention != nullptr && !attention->reads_memory) attention->memory_slots = 1;
  }};
  EXPECT_THAT(policy_faults(unseen, kCausalExpertRun), quarantines("layers.0.attend"));
}

TEST(PolicyStages, ADeviceThatKeepsTheFirstLengthOfThePrefixIsFound) {
  size_t first = 0;
  const Faults faults{.misreads = [&](const Node&, BatchSequence& sequence) {
    if (first == 0) first = sequence.given_slots;
    sequence.given_slots = std::min(first, sequence.given_slots);
  }};
  EXPECT_THAT(policy_faults(faults, kCausalExpertRun), quarantines("layers.1.attend"));
}

TEST(PolicyStages, TheyAreTriedAtTheirOwnLengthAndNeverDecode) {
  const auto wrong_at = [](std::string_view node, size_t rows) {
    return Faults{.on_device = [=](const Computed& result) {
      if (result.node().name == node && result.rows() == rows) result.perturb(0.05F);
    }};
  };
  for (const verify::PolicyRun& run : {kPrefixRun, kCausalExpertRun}) {
    EXPECT_THAT(policy_faults(wrong_at("layers.0.q_proj", 1), run), ElementsAre());
    EXPECT_THAT(policy_faults(wrong_at("layers.0.q_proj", run.rows), run),
                ElementsAre(Field(&Fault::op, "linear")));
    EXPECT_THAT(policy_faults(wrong_at("layers.0.attend", run.rows), run),
                ElementsAre(Field(&Fault::detail, HasSubstr("but not in a short one"))));
  }
}

TEST(PolicyStages, FingerprintsTellWhichNodesSeeOnlyThePrefix) {
  EXPECT_NE(verify::fingerprint(policy_stage_graph(kPrefixRun), DType::kF16),
            verify::fingerprint(policy_stage_graph(kCausalExpertRun), DType::kF16));
}

}  // namespace
}  // namespace triga::test
