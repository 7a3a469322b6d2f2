// The parts that pre-norm decoder families have in common. A family's file puts them together.
#pragma once

#include <functional>

#include "graph/builder.h"
#include "models/weights.h"

namespace triga {

struct Layer {
  const ModelConfig& model;
  const LayerConfig& config;
  Weights weights;
  Value angles;  // [tokens, rotary_dim]
};

struct Qkv {
  Value q;  // [tokens, heads * head_dim]
  Value k;  // [tokens, kv_heads * head_dim]
  Value v;  // as k
};

// x: [tokens, hidden]
Qkv project_qkv(Builder& g, Value x, const Layer& layer, Bias bias);

// RoPE, attention and the output projection. Gives [tokens, hidden].
Value attend(Builder& g, const Qkv& qkv, const Layer& layer);

// From normalised x, [tokens, hidden], to what is added to the residual stream.
using Sublayer = std::function<Value(Builder& g, Value x, const Layer& layer)>;

// Token ids to logits [outputs, vocabulary], through blocks of this attention and a SwiGLU MLP.
Graph build_decoder(WeightSource& source, const Sublayer& self_attention);

}  // namespace triga
