#include "probe/checked_stage.h"

#include <utility>
#include <vector>

#include "formats/checkpoint.h"
#include "models/encoder.h"
#include "models/families.h"
#include "models/policies/policy_network.h"

namespace triga::probe {
namespace {

// Only the family knows which rows see each other, so it is given zeros to fill a run with.
verify::PolicyRun longest_run(PolicyStage stage, const PolicyNetwork& network, const PolicyConfig& config) {
  const PolicyFamily& family = *network.family;
  const Graph& graph = network.graphs[stage];
  const size_t views = config.cameras.size();
  const size_t most = family.most_rows(stage, views);
  std::vector<TokenId> token_ids(most);
  std::vector<uint32_t> positions(most);
  std::vector<uint32_t> axis_positions(most * kPositionAxes);
  std::vector<std::vector<float>> values(graph.body().begin);
  std::vector<float*> inputs(values.size());
  for (size_t node = 0; node < values.size(); ++node) {
    values[node].resize(most * graph.nodes[node].width);
    inputs[node] = values[node].data();
  }
  const StageRows rows{token_ids, positions, axis_positions, inputs};
  const std::vector<float> state(config.padded_state_size);

  if (stage == PolicyStage::kPrefix) {
    const size_t width = network.graphs[PolicyStage::kVision].nodes.back().width;
    const std::vector<float> seen(views * config.vision.tokens() * width);
    const std::vector<TokenId> task(config.max_task_tokens);
    const std::vector<TokenId> marks(family.special_tokens().size());
    const StageStep step = family.fill_prefix({seen, task, marks, state}, rows);
    return {step.rows, 0, step.two_way};
  }
  const size_t given = family.most_rows(PolicyStage::kPrefix, views);
  const std::vector<float> actions(config.chunk_size * config.padded_action_size);
  const StageStep step = family.fill_expert({given, state, actions}, rows);
  if (step.two_way.begin == step.two_way.end) return {step.rows, given};
  return {step.rows, given, {step.two_way.begin - given, step.two_way.end - given}};
}

CheckedStage build_policy_stage(const ModelSource& source, PolicyStage stage) {
  const PolicyCheckpoint checkpoint = open_policy(source.path, source.backbone);
  PolicyNetwork network = build_policy(checkpoint, source.weight_dtype);
  verify::StageFacts facts{.is_encoder = stage == PolicyStage::kVision, .is_policy_stage = true};
  if (!facts.is_encoder) facts.policy = longest_run(stage, network, checkpoint.config);
  return {std::move(network.graphs[stage]), facts};
}

}  // namespace

CheckedStage build_checked_stage(const ModelSource& source) {
  if (source.policy_stage) return build_policy_stage(source, *source.policy_stage);
  const Checkpoint checkpoint = open_checkpoint(
      source.path, {supported_architectures(), source.weight_file, source.context, source.mmproj});
  return {source.is_encoder && checkpoint.tower ? build_encoder(checkpoint, source.weight_dtype).graph
                                                : build_graph(checkpoint, source.weight_dtype),
          {source.is_encoder, checkpoint.config.media ? checkpoint.config.media->two_way_tokens : 0}};
}

}  // namespace triga::probe
