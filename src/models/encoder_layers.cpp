#include "models/encoder_layers.h"

#include <cmath>

#include "base/error.h"

namespace triga {
namespace {

Value encoder_attention(Builder& g, Value x, const Weights& layer, const EncoderShape& shape,
                        const EncoderNames& names, std::optional<Value> angles) {
  const auto scope = g.scope("attn");
  const Weights w = layer[names.attention];
  const size_t hidden = shape.hidden;
  const size_t head_dim = hidden / shape.heads;
  const Value normed = g.layer_norm("norm", x, layer[names.attention_norm].layer_norm(hidden, shape.epsilon));
  const auto linears = w.linears({{"q_proj", hidden}, {"k_proj", hidden}, {"v_proj", hidden}}, "qkv", hidden);
  Value q = g.linear("q_proj", normed, linears[0]);
  Value k = g.linear("k_proj", normed, linears[1]);
  const Value v = g.linear("v_proj", normed, linears[2]);
  if (angles) {
    q = g.rope("q_rope", q, *angles, {head_dim});
    k = g.rope("k_rope", k, *angles, {head_dim});
  }
  const Value mixed = g.dense_attention("attend", q, k, v,
                                        {shape.heads, head_dim, 1 / std::sqrt(static_cast<float>(head_dim))});
  return g.add("add", x, g.linear("o_proj", mixed, w[names.output].linear(hidden, hidden)));
}

}  // namespace

Value activate(Builder& g, Value x, std::string_view activation) {
  if (activation == "gelu") return g.gelu("act", x);
  if (activation == "gelu_pytorch_tanh" || activation == "gelu_new") return g.gelu_tanh("act", x);
  fail(ErrorKind::kUnsupported,
       "the activation {} is not supported in an encoder; only gelu, gelu_new and gelu_pytorch_tanh are",
       quote(activation));
}

Value encoder_mlp(Builder& g, Value x, const Weights& layer, const EncoderShape& shape,
                  const EncoderNames& names) {
  const auto scope = g.scope("mlp");
  Value y = g.layer_norm("norm", x, layer[names.mlp_norm].layer_norm(shape.hidden, shape.epsilon));
  y = activate(g, g.linear("up_proj", y, layer[names.up].linear(shape.inner, shape.hidden)),
               shape.activation);
  return g.add("add", x, g.linear("down_proj", y, layer[names.down].linear(shape.hidden, shape.inner)));
}

Value encoder_layer(Builder& g, Value x, const Weights& layer, const EncoderShape& shape,
                    const EncoderNames& names, std::optional<Value> angles) {
  return encoder_mlp(g, encoder_attention(g, x, layer, shape, names, angles), layer, shape, names);
}

}  // namespace triga
