// The transformer that vision and audio towers share.
#pragma once

#include <optional>
#include <string_view>

#include "graph/builder.h"
#include "models/weights.h"

namespace triga {

struct EncoderShape {
  size_t hidden = 0;
  size_t heads = 0;
  size_t inner = 0;  // of the MLP
  float epsilon = 0;
  std::string_view activation;  // transformers' name for it
};

// Of a layer's modules.
struct EncoderNames {
  std::string_view attention_norm = "layer_norm1";
  std::string_view attention = "self_attn";  // with q_proj, k_proj and v_proj, or with the three as qkv
  std::string_view output = "out_proj";      // in `attention`
  std::string_view mlp_norm = "layer_norm2";
  std::string_view up = "mlp.fc1";
  std::string_view down = "mlp.fc2";
};

// GELU in the form that transformers means by `activation`.
Value activate(Builder& g, Value x, std::string_view activation);

// x + down(activate(up(norm(x))))
Value encoder_mlp(Builder& g, Value x, const Weights& layer, const EncoderShape& shape,
                  const EncoderNames& names);

// One pre-norm block, whose rows all see each other. x: [rows, hidden]. With `angles`, q and k are turned.
Value encoder_layer(Builder& g, Value x, const Weights& layer, const EncoderShape& shape,
                    const EncoderNames& names = {}, std::optional<Value> angles = {});

}  // namespace triga
