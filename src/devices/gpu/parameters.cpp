#include "devices/gpu/parameters.h"

#include <cstring>

namespace triga::gpu {
namespace {

std::span<const float> floats_of(const Node& node) {
  if (const auto* norm = std::get_if<op::RmsNorm>(&node.op)) return norm->scale;
  if (const auto* norm = std::get_if<op::LayerNorm>(&node.op)) return norm->scale;
  if (const auto* linear = std::get_if<op::Linear>(&node.op)) return linear->bias;
  if (const auto* angles = std::get_if<op::RopeAngles>(&node.op)) return angles->frequencies;
  if (const auto* convolution = std::get_if<op::ShortConv>(&node.op)) return convolution->weights;
  if (const auto* rule = std::get_if<op::DeltaRule>(&node.op)) return rule->decay_rate;
  return {};
}

std::span<const float> bias_of(const Node& node) {
  if (const auto* norm = std::get_if<op::LayerNorm>(&node.op)) return norm->bias;
  if (const auto* convolution = std::get_if<op::ShortConv>(&node.op)) return convolution->bias;
  if (const auto* rule = std::get_if<op::DeltaRule>(&node.op)) return rule->decay_bias;
  return {};
}

}  // namespace

Parameters::Parameters(Context& context, WeightStore& store, const Graph& graph, const SegmentPlan& plan) {
  std::vector<const Weight*> weights;
  std::vector<char> image;
  const auto add = [&](size_t node, Kind kind, const auto& words) {
    if (words.empty()) return;
    const size_t at = offsets_[{node, kind}] = image.size();
    image.resize(at + narrow_pitch(words.size()) * sizeof words[0]);
    std::memcpy(&image[at], words.data(), words.size() * sizeof words[0]);
  };
  for (const Step& step : plan.steps) {
    for (size_t node = step.nodes.begin; node < step.nodes.end; ++node) {
      for (const Weight* weight : graph.nodes[node].weights()) weights.push_back(weight);
      add(node, Kind::kFloats, floats_of(graph.nodes[node]));
      add(node, Kind::kBias, bias_of(graph.nodes[node]));
      if (const auto* angles = std::get_if<op::RopeAngles>(&graph.nodes[node].op))
        add(node, Kind::kAxes, angles->axes);
    }
    const auto* projection = std::get_if<Projection>(&step.fused);
    if (projection == nullptr) continue;
    const size_t first = projection->linears.begin;
    const std::span<const uint32_t> order = column_order(*graph.nodes[first].weight());
    add(first, Kind::kOrder, order);
    if (!projection->norm) continue;
    const std::span<const float> scale = floats_of(graph[*projection->norm]);
    std::vector<float> ordered;
    for (const uint32_t column : order) ordered.push_back(scale[column]);
    add(first, Kind::kOrderedScale, ordered);
  }
  weights_ = store.load(weights);
  for (const Step& step : plan.steps) {
    if (const auto* op = std::get_if<op::MixExperts>(&graph.nodes[step.nodes.begin].op))
      experts_.try_emplace(step.nodes.begin, context, *op, weights_);
  }
  if (image.empty()) return;
  constants_ = context.allocate(image.size());
  context.queue().upload(constants_.get(), image.data(), image.size());
}

const void* Parameters::find(Value node, Kind kind) const {
  const auto found = offsets_.find({node.node, kind});
  return found != offsets_.end() ? constants_.get() + found->second : nullptr;
}

}  // namespace triga::gpu
