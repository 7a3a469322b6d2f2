#include "models/decoder.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "base/error.h"
#include "models/rope.h"

namespace triga {
namespace {

bool is_silu(std::string_view activation) { return activation == "silu" || activation == "swish"; }

std::string_view scope_name(Mixer mixer) {
  return mixer == Mixer::kAttention ? "attn" : mixer == Mixer::kShortConv ? "conv" : "delta";
}

// By layer. Layers with the same RoPE share a node.
std::vector<std::optional<Value>> angles_by_layer(Builder& g, const std::vector<LayerConfig>& layers) {
  std::vector<std::optional<Value>> angles(layers.size());
  for (size_t i = 0; i < layers.size(); ++i) {
    const RopeConfig& rope = layers[i].rope;
    if (rope.rotary_dim == 0) continue;
    const auto first =
        static_cast<size_t>(std::ranges::find(layers, rope, &LayerConfig::rope) - layers.begin());
    angles[i] = first < i ? angles[first] : g.rope_angles("rope." + std::to_string(i), rope_angles(rope));
  }
  return angles;
}

// The graph's Input nodes, in a model with a tower. They are the columns of its rows, after the mask.
constexpr Value kTextMask{0};  // 1 for text, and 0 for media
constexpr Value kMediaRows{1};
Value deep_media_rows(size_t layer) { return {kMediaRows.node + 1 + layer}; }

Value run_as(std::string_view name, const Sublayer& sublayer, Builder& g, Value x, const Layer& layer) {
  const auto scope = g.scope(name);
  return sublayer(g, x, layer);
}

}  // namespace

Value embed(Builder& g, WeightSource& source) {
  const ModelConfig& config = source.config();
  if (config.media) {
    g.input("text_mask", config.hidden_size, /*blank=*/1);
    g.input("media", config.hidden_size);
    for (size_t i = 0; i < config.media->deep_layers; ++i)
      g.input("media." + std::to_string(i), config.hidden_size);
  }
  return g.embed("embed",
                 Weights(source)["model"]["embed_tokens"].embedding(config.vocab_size, config.hidden_size));
}

Value run_layers(Builder& g, Value x, WeightSource& source, const Sublayer& mixer, const Sublayer& mlp) {
  const ModelConfig& config = source.config();
  if (config.media) x = g.add("add_media", g.multiply("keep_text", x, kTextMask), kMediaRows);
  const std::vector<std::optional<Value>> angles = angles_by_layer(g, config.layers);
  for (size_t i = 0; i < config.layers.size(); ++i) {
    const std::string name = "layers." + std::to_string(i);
    const auto scope = g.scope(name);
    const Layer layer{config, config.layers[i], Weights(source)["model"][name], angles[i]};
    x = run_as(scope_name(layer.config.mixer), mixer, g, x, layer);
    // After the last mixer no token needs another, so only the wanted rows go on.
    const bool is_last = i + 1 == config.layers.size();
    if (is_last) x = g.select_outputs("outputs", x);
    x = run_as("mlp", mlp, g, x, layer);
    if (config.media && i < config.media->deep_layers)
      x = g.add("add_media", x,
                is_last ? g.select_outputs("media_outputs", deep_media_rows(i)) : deep_media_rows(i));
  }
  return x;
}

Graph predict(Builder g, Value x, WeightSource& source, op::RmsNorm norm) {
  const ModelConfig& config = source.config();
  x = g.rms_norm("norm", x, std::move(norm));
  if (!config.pooling)
    x = g.linear("lm_head", x, Weights(source)["lm_head"].linear(config.vocab_size, config.hidden_size));
  return std::move(g).finish(x);
}

Sublayer pre_norm(std::string_view norm, Sublayer body) {
  return [norm, body = std::move(body)](Builder& g, Value x, const Layer& layer) {
    const Value normed = g.rms_norm("norm", x, layer.weights[norm].rms_norm(layer.model.hidden_size));
    return g.add("add", x, body(g, normed, layer));
  };
}

Value gated_activation(Builder& g, Value gate, Value up, const ModelConfig& model) {
  if (is_silu(model.activation)) return g.swiglu("act", gate, up);
  if (model.activation == "gelu_pytorch_tanh") return g.geglu("act", gate, up);
  fail(ErrorKind::kUnsupported, "the activation {} is not supported; only silu and gelu_pytorch_tanh are",
       quote(model.activation));
}

void expect_silu(const ModelConfig& model) {
  if (is_silu(model.activation)) return;
  fail(ErrorKind::kUnsupported, "the activation {} is not supported in a {} model; only silu is",
       quote(model.activation), model.architecture);
}

Value gated_mlp(Builder& g, Value x, const Layer& layer) {
  const Weights w = layer.weights["mlp"];
  const size_t hidden = layer.model.hidden_size;
  const size_t inner = layer.config.intermediate_size;
  const Value gate = g.linear("gate_proj", x, w["gate_proj"].linear(inner, hidden));
  const Value up = g.linear("up_proj", x, w["up_proj"].linear(inner, hidden));
  return g.linear("down_proj", gated_activation(g, gate, up, layer.model),
                  w["down_proj"].linear(hidden, inner));
}

Graph build_decoder(WeightSource& source, const Sublayer& mixer, const Sublayer& mlp) {
  Builder g;
  Value x = embed(g, source);
  x = run_layers(g, x, source, pre_norm("input_layernorm", mixer), pre_norm("post_attention_layernorm", mlp));
  return predict(std::move(g), x, source,
                 Weights(source)["model"]["norm"].rms_norm(source.config().hidden_size));
}

}  // namespace triga
