// pi0: PaliGemma reads the views and the task. The expert is a narrower Gemma, whose rows are the state and
// then the actions. Each sees the prefix and the state, and the actions all see each other.
#include <algorithm>
#include <cmath>
#include <utility>

#include "models/policies/action_embedding.h"
#include "models/policies/frame_patches.h"
#include "models/policies/host_linear.h"
#include "models/policies/policy_families.h"
#include "models/policies/stage_graphs.h"
#include "models/policies/stage_rows.h"

namespace triga {
namespace {

// The expert's Input nodes after the actions.
constexpr Value kActionMask{1};  // 0 in the state's row, and 1 in the others
constexpr Value kStateRows{2};   // 0 in all but the state's

class Pi0 final : public PolicyFamily {
 public:
  explicit Pi0(PolicySource& source)
      : config_(source.config()),
        state_proj_(source.expert(), "state_proj", config_.expert.hidden, config_.padded_state_size) {}

  size_t most_rows(PolicyStage stage, size_t views) const override {
    if (stage == PolicyStage::kVision) return config_.vision.tokens();
    if (stage == PolicyStage::kExpert) return 1 + config_.chunk_size;
    return views * config_.vision.tokens() + config_.max_task_tokens;
  }

  void fill_patches(const FrameView& frame, std::span<float> patches) const override {
    frame_to_patches(frame, config_.vision, FramePadding::kAround, patches);
  }

  StageStep fill_prefix(const PrefixParts& parts, const StageRows& rows) const override {
    const size_t hidden = config_.backbone.hidden;
    PrefixWriter prefix(rows, hidden);
    prefix.add_rows(parts.views, 1);
    prefix.add_tokens(parts.task, std::sqrt(static_cast<float>(hidden)));
    return {.rows = prefix.size(), .two_way = {0, prefix.size()}};
  }

  StageStep fill_expert(const ExpertParts& parts, const StageRows& rows) const override {
    const size_t hidden = config_.expert.hidden;
    const size_t count = write_noisy_actions(config_, parts, /*leading=*/1, rows);
    const std::span mask(rows.inputs[kActionMask.node], count * hidden);
    const std::span state(rows.inputs[kStateRows.node], count * hidden);
    std::ranges::fill(mask.first(hidden), 0.0F);
    std::ranges::fill(mask.subspan(hidden), 1.0F);
    state_proj_.apply(parts.state, state.first(hidden));
    std::ranges::fill(state.subspan(hidden), 0.0F);
    return {.rows = count, .two_way = {parts.prefix_rows + 1, parts.prefix_rows + count}};
  }

 private:
  PolicyConfig config_;
  HostLinear state_proj_;
};

Graph pi0_expert(PolicySource& source, std::span<const ExpertLayer> layers) {
  const PolicyConfig& config = source.config();
  Builder g;
  const auto stage = g.scope(stage_name(PolicyStage::kExpert));
  const Value actions = g.input("actions", config.padded_action_size);
  g.input("action_mask", config.expert.hidden, /*blank=*/1);
  g.input("state", config.expert.hidden);
  Value x = g.multiply("keep_actions", embed_actions(g, actions, source), kActionMask);
  x = run_expert(g, g.add("add_state", x, kStateRows), source, layers);
  return std::move(g).finish(x);
}

}  // namespace

PolicyNetwork build_policy_family(const PolicyCheckpoint& checkpoint, std::optional<DType> weight_dtype,
                                  const Pi0Config& /*own*/) {
  PolicySource source(checkpoint, weight_dtype);
  std::vector<ExpertLayer> layers(checkpoint.config.expert.layers);
  for (size_t i = 0; i < layers.size(); ++i) layers[i].backbone_layer = i;
  PolicyNetwork network;
  network.graphs[PolicyStage::kVision] = vision_graph(source);
  network.graphs[PolicyStage::kPrefix] = prefix_graph(source, layers);
  network.graphs[PolicyStage::kExpert] = pi0_expert(source, layers);
  network.family = std::make_unique<Pi0>(source);
  source.finish();
  return network;
}

}  // namespace triga
