// Gemma 3: a norm on both sides of each sublayer, and on each head of q and k. Most layers are local, with a
// window and a RoPE of their own. Its residual stream outgrows f16.
#include <cmath>
#include <utility>

#include "models/attention.h"
#include "models/families.h"

namespace triga {
namespace {

// x + after(body(before(x)))
Sublayer between_norms(std::string_view before, Sublayer body, std::string_view after) {
  return [before, body = std::move(body), after](Builder& g, Value x, const Layer& layer) {
    const size_t hidden = layer.model.hidden_size;
    const Value y = body(g, g.rms_norm("norm", x, layer.weights[before].rms_norm(hidden)), layer);
    return g.add("add", x, g.rms_norm("post_norm", y, layer.weights[after].rms_norm(hidden)));
  };
}

Value gemma3_attention(Builder& g, Value x, const Layer& layer) {
  const Qkv qkv = rotate(g, normalise_heads(g, project_qkv(g, x, layer), layer), layer);
  return project_output(g, attend(g, qkv, layer), layer);
}

}  // namespace

Graph build_gemma3(WeightSource& source) {
  const size_t hidden = source.config().hidden_size;
  Builder g;
  Value x = g.scale("embed_scale", embed(g, source), std::sqrt(static_cast<float>(hidden)));
  x = run_layers(g, x, source, between_norms("input_layernorm", gemma3_attention, "post_attention_layernorm"),
                 between_norms("pre_feedforward_layernorm", gated_mlp, "post_feedforward_layernorm"));
  return predict(std::move(g), x, source, Weights(source)["model"]["norm"].rms_norm(hidden));
}

}  // namespace triga
