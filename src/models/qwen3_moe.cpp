// Qwen3-MoE: Qwen3, with a router that sends each token to a few of many small MLPs.
#include <string>
#include <utility>

#include "models/attention.h"
#include "models/families.h"

namespace triga {
namespace {

Value qwen3_moe_attention(Builder& g, Value x, const Layer& layer) {
  const Qkv qkv = rotate(g, normalise_heads(g, project_qkv(g, x, layer), layer), layer);
  return project_output(g, attend(g, qkv, layer), layer);
}

Value routed_experts(Builder& g, Value x, const Layer& layer, const ExpertsConfig& experts) {
  expect_silu(layer.model);
  const Weights w = layer.weights["mlp"];
  const size_t hidden = layer.model.hidden_size;
  const size_t inner = layer.config.intermediate_size;
  const Value scores = g.linear("router", x, w["gate"].router(experts.count, hidden));

  op::MixExperts mix{.chosen = experts.chosen, .renormalise = experts.renormalise};
  for (size_t i = 0; i < experts.count; ++i) {
    const Weights expert = w["experts"][std::to_string(i)];
    mix.experts.push_back({.gate = expert["gate_proj"].matrix(inner, hidden),
                           .up = expert["up_proj"].matrix(inner, hidden),
                           .down = expert["down_proj"].matrix(hidden, inner)});
  }
  return g.mix_experts("experts", x, scores, std::move(mix));
}

}  // namespace

Graph build_qwen3_moe(WeightSource& source) {
  return build_decoder(source, qwen3_moe_attention, [](Builder& g, Value x, const Layer& layer) {
    return layer.config.experts ? routed_experts(g, x, layer, *layer.config.experts) : gated_mlp(g, x, layer);
  });
}

}  // namespace triga
