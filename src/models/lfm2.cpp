// LFM2: most layers mix tokens with a gated short convolution, and a few with Qwen3's attention.
#include <utility>

#include "models/attention.h"
#include "models/families.h"

namespace triga {
namespace {

// (b, c, h) = in_proj(x);   out_proj(c * conv(b * h))
Value gated_conv(Builder& g, Value x, const Layer& layer) {
  const Weights w = layer.weights["conv"];
  const size_t hidden = layer.model.hidden_size;
  const op::Linear in_proj = w["in_proj"].linear(3 * hidden, hidden);
  // c comes first, so that the product follows its two linears and fuses with them.
  const Value c = g.linear("c_proj", x, rows_of(in_proj, hidden, hidden));
  const Value b = g.linear("b_proj", x, rows_of(in_proj, 0, hidden));
  const Value h = g.linear("h_proj", x, rows_of(in_proj, 2 * hidden, hidden));
  const Value mixed =
      g.short_conv("conv", g.multiply("in_gate", b, h), w["conv"].short_conv(hidden, layer.config.conv_taps));
  return g.linear("out_proj", g.multiply("out_gate", c, mixed), w["out_proj"].linear(hidden, hidden));
}

Value lfm2_attention(Builder& g, Value x, const Layer& layer) {
  const Qkv qkv = normalise_heads(g, project_qkv(g, x, layer), layer, "q_layernorm", "k_layernorm");
  return project_output(g, attend(g, rotate(g, qkv, layer), layer), layer, "out_proj");
}

Value mixer(Builder& g, Value x, const Layer& layer) {
  return layer.config.mixer == Mixer::kShortConv ? gated_conv(g, x, layer) : lfm2_attention(g, x, layer);
}

Value feed_forward(Builder& g, Value x, const Layer& layer) {
  const Weights w = layer.weights["feed_forward"];
  const size_t hidden = layer.model.hidden_size;
  const size_t inner = layer.config.intermediate_size;
  const Value gate = g.linear("gate_proj", x, w["w1"].linear(inner, hidden));
  const Value up = g.linear("up_proj", x, w["w3"].linear(inner, hidden));
  return g.linear("down_proj", gated_activation(g, gate, up, layer.model), w["w2"].linear(hidden, inner));
}

}  // namespace

Graph build_lfm2(WeightSource& source) {
  Builder g;
  Value x = embed(g, source);
  x = run_layers(g, x, source, pre_norm("operator_norm", mixer), pre_norm("ffn_norm", feed_forward));
  return predict(std::move(g), x, source,
                 Weights(source)["model"]["embedding_norm"].rms_norm(source.config().hidden_size));
}

}  // namespace triga
