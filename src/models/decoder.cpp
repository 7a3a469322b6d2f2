#include "models/decoder.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "base/error.h"
#include "models/rope.h"

namespace triga {
namespace {

Value gated_mlp(Builder& g, Value x, const Layer& layer) {
  const Weights w = layer.weights["mlp"];
  const size_t hidden = layer.model.hidden_size;
  const size_t inner = layer.config.intermediate_size;
  const Value gate = g.linear("gate_proj", x, w["gate_proj"].linear(inner, hidden));
  const Value up = g.linear("up_proj", x, w["up_proj"].linear(inner, hidden));
  return g.linear("down_proj", g.swiglu("act", gate, up), w["down_proj"].linear(hidden, inner));
}

// x + body(norm(x))
Value residual(Builder& g, std::string_view name, Value x, const Layer& layer, std::string_view norm,
               const Sublayer& body) {
  const auto scope = g.scope(name);
  const Value normed = g.rms_norm("norm", x, layer.weights[norm].rms_norm(layer.model.hidden_size));
  return g.add("add", x, body(g, normed, layer));
}

// By layer. Layers with the same RoPE share a node.
std::vector<Value> angles_by_layer(Builder& g, const std::vector<LayerConfig>& layers) {
  std::vector<Value> angles;
  for (const LayerConfig& layer : layers) {
    const auto first =
        static_cast<size_t>(std::ranges::find(layers, layer.rope, &LayerConfig::rope) - layers.begin());
    angles.push_back(first < angles.size()
                         ? angles[first]
                         : g.rope_angles("rope." + std::to_string(first), rope_angles(layer.rope)));
  }
  return angles;
}

}  // namespace

Qkv project_qkv(Builder& g, Value x, const Layer& layer, Bias bias) {
  const auto project = [&](std::string_view name, size_t heads) {
    return g.linear(name, x,
                    layer.weights["self_attn"][name].linear(heads * layer.config.head_dim,
                                                            layer.model.hidden_size, bias));
  };
  return {project("q_proj", layer.config.heads), project("k_proj", layer.config.kv_heads),
          project("v_proj", layer.config.kv_heads)};
}

Value attend(Builder& g, const Qkv& qkv, const Layer& layer) {
  const LayerConfig& c = layer.config;
  const op::Rope rope{c.head_dim, c.rope.interleaved};
  const Value q = g.rope("q_rope", qkv.q, layer.angles, rope);
  const Value k = g.rope("k_rope", qkv.k, layer.angles, rope);
  const float scale = 1 / std::sqrt(static_cast<float>(c.head_dim));
  const Value mixed =
      g.paged_attention("attend", q, k, qkv.v, {c.heads, c.kv_heads, c.head_dim, c.window, scale});
  return g.linear("o_proj", mixed,
                  layer.weights["self_attn"]["o_proj"].linear(layer.model.hidden_size, c.heads * c.head_dim));
}

Graph build_decoder(WeightSource& source, const Sublayer& self_attention) {
  const ModelConfig& config = source.config();
  if (config.activation != "silu" && config.activation != "swish") {
    fail(ErrorKind::kUnsupported, "the activation {} is not supported; only silu is",
         quote(config.activation));
  }
  const Weights root(source);
  const Weights model = root["model"];

  Builder g;
  Value x = g.embed("embed", model["embed_tokens"].embedding(config.vocab_size, config.hidden_size));
  const std::vector<Value> angles = angles_by_layer(g, config.layers);
  for (size_t i = 0; i < config.layers.size(); ++i) {
    const std::string name = "layers." + std::to_string(i);
    const auto scope = g.scope(name);
    const Layer layer{config, config.layers[i], model[name], angles[i]};
    x = residual(g, "attn", x, layer, "input_layernorm", self_attention);
    // After the last attention no token needs another, so only the wanted rows go on.
    if (i + 1 == config.layers.size()) x = g.select_outputs("outputs", x);
    x = residual(g, "mlp", x, layer, "post_attention_layernorm", gated_mlp);
  }
  x = g.rms_norm("norm", x, model["norm"].rms_norm(config.hidden_size));
  if (config.pooling) return std::move(g).finish(x);
  const Value logits = g.linear("lm_head", x, root["lm_head"].linear(config.vocab_size, config.hidden_size));
  return std::move(g).finish(logits);
}

}  // namespace triga
