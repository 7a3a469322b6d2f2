// Granite: Llama, with constant factors e on the embedding, r on each sublayer and l on the logits:
//
//   x = e * embed(token);   x += r * sublayer(norm(x)), for each;   logits = l * head(norm(x))
//
// The stream here is x / r. A sublayer's last linear then adds to it directly, and devices fuse the two. A
// norm gives the same for x / r as for x once its epsilon is divided by r^2, and l goes into the last norm's
// scale.
#include <utility>

#include "models/attention.h"
#include "models/families.h"

namespace triga {
namespace {

op::RmsNorm stream_norm(const Weights& weights, const ModelConfig& model) {
  op::RmsNorm norm = weights.rms_norm(model.hidden_size);
  norm.epsilon /= model.multipliers.residual * model.multipliers.residual;
  return norm;
}

Sublayer residual(std::string_view norm, Sublayer body) {
  return [norm, body = std::move(body)](Builder& g, Value x, const Layer& layer) {
    const Value normed = g.rms_norm("norm", x, stream_norm(layer.weights[norm], layer.model));
    return g.add("add", x, body(g, normed, layer));
  };
}

Value granite_attention(Builder& g, Value x, const Layer& layer) {
  Qkv qkv = project_qkv(g, x, layer);
  if (layer.angles) qkv = rotate(g, qkv, layer);
  return project_output(g, attend(g, qkv, layer), layer);
}

}  // namespace

Graph build_granite(WeightSource& source) {
  const ModelConfig& model = source.config();
  Builder g;
  Value x =
      g.scale("embed_scale", embed(g, source), model.multipliers.embedding / model.multipliers.residual);
  x = run_layers(g, x, source, residual("input_layernorm", granite_attention),
                 residual("post_attention_layernorm", gated_mlp));
  op::RmsNorm norm = stream_norm(Weights(source)["model"]["norm"], model);
  for (float& scale : norm.scale) scale *= model.multipliers.logits;
  return predict(std::move(g), x, source, std::move(norm));
}

}  // namespace triga
