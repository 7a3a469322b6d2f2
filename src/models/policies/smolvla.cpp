// SmolVLA: the first layers of SmolVLM read the views, the task and then the state, which no other row sees.
// The expert's layers take turns: some see the prefix and the actions so far, and the others only the prefix.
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

class SmolVla final : public PolicyFamily {
 public:
  SmolVla(PolicySource& source, const SmolVlaConfig& own)
      : config_(source.config()),
        own_(own),
        state_proj_(source.expert(), "state_proj", config_.backbone.hidden, config_.padded_state_size) {}

  // In the order in which they surround a view.
  std::vector<std::string> special_tokens() const override {
    if (!own_.marks_images) return {};
    return {"<fake_token_around_image>", "<global-img>", "<fake_token_around_image>"};
  }

  size_t most_rows(PolicyStage stage, size_t views) const override {
    if (stage == PolicyStage::kVision)
      return config_.vision.patches_a_side() * config_.vision.patches_a_side();
    if (stage == PolicyStage::kExpert) return config_.chunk_size;
    const size_t marks = own_.marks_images ? kMarks * (views + empty_views(views)) : 0;
    return views * config_.vision.tokens() + marks + config_.max_task_tokens + 1;
  }

  void fill_patches(const FrameView& frame, std::span<float> patches) const override {
    frame_to_patches(frame, config_.vision, FramePadding::kLeftAndTop, patches);
  }

  StageStep fill_prefix(const PrefixParts& parts, const StageRows& rows) const override {
    const size_t hidden = config_.backbone.hidden;
    const float scale = std::sqrt(static_cast<float>(hidden));
    const size_t view_size = config_.vision.tokens() * hidden;
    const size_t views = parts.views.size() / view_size;
    PrefixWriter prefix(rows, hidden);
    for (size_t view = 0; view < views + empty_views(views); ++view) {
      // LeRobot scales no mark, and masks an empty view but not its marks.
      if (own_.marks_images) prefix.add_tokens(parts.marks.first(kMarks - 1), 1);
      if (view < views) prefix.add_rows(parts.views.subspan(view * view_size, view_size), scale);
      if (own_.marks_images) prefix.add_tokens(parts.marks.last(1), 1);
    }
    prefix.add_tokens(parts.task, scale);
    state_proj_.apply(parts.state, prefix.add_row());
    return {.rows = prefix.size(), .two_way = {0, prefix.size() - 1}};
  }

  StageStep fill_expert(const ExpertParts& parts, const StageRows& rows) const override {
    return {.rows = write_noisy_actions(config_, parts, /*leading=*/0, rows)};
  }

 private:
  static constexpr size_t kMarks = 3;  // for each view

  // Those that LeRobot adds in place of missing ones.
  size_t empty_views(size_t views) const {
    return std::min(own_.empty_cameras, std::max(config_.cameras.size(), views) - views);
  }

  PolicyConfig config_;
  SmolVlaConfig own_;
  HostLinear state_proj_;
};

// An expert with fewer layers than the backbone reads evenly spaced ones, from the first.
std::vector<ExpertLayer> smolvla_expert_layers(const PolicyConfig& config, const SmolVlaConfig& own) {
  std::vector<ExpertLayer> layers;
  for (size_t i = 0; i < config.expert.layers; ++i) {
    const size_t read = i * (config.backbone.layers / config.expert.layers);
    layers.push_back({.backbone_layer = read,
                      .is_cross = own.self_attention_period == 0 || read % own.self_attention_period != 0});
  }
  return layers;
}

Graph smolvla_expert(PolicySource& source, std::span<const ExpertLayer> layers) {
  Builder g;
  const auto stage = g.scope(stage_name(PolicyStage::kExpert));
  const Value actions = g.input("actions", source.config().padded_action_size);
  const Value velocity = run_expert(g, embed_actions(g, actions, source), source, layers);
  return std::move(g).finish(velocity);
}

}  // namespace

PolicyNetwork build_policy_family(const PolicyCheckpoint& checkpoint, std::optional<DType> weight_dtype,
                                  const SmolVlaConfig& own) {
  PolicySource source(checkpoint, weight_dtype);
  const std::vector<ExpertLayer> layers = smolvla_expert_layers(checkpoint.config, own);
  PolicyNetwork network;
  network.graphs[PolicyStage::kVision] = vision_graph(source);
  network.graphs[PolicyStage::kPrefix] = prefix_graph(source, layers);
  network.graphs[PolicyStage::kExpert] = smolvla_expert(source, layers);
  network.family = std::make_unique<SmolVla>(source, own);
  source.finish();
  return network;
}

}  // namespace triga
