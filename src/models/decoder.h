// The parts that decoder families have in common. A family's file puts them together.
#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "graph/builder.h"
#include "models/weights.h"

namespace triga {

struct Layer {
  const ModelConfig& model;
  const LayerConfig& config;
  Weights weights;
  std::optional<Value> angles;  // [tokens, rotary_dim]; none in a layer without RoPE
};

// From [tokens, hidden] to [tokens, hidden].
using Sublayer = std::function<Value(Builder& g, Value x, const Layer& layer)>;

// Starts a graph. Gives the token ids' rows, [tokens, hidden]; run_layers puts any media's in their place.
Value embed(Builder& g, WeightSource& source);

// Each layer is `mixer` and then `mlp`, both from the residual stream to its next state. Gives [outputs,
// hidden].
Value run_layers(Builder& g, Value x, WeightSource& source, const Sublayer& mixer, const Sublayer& mlp);

// The last norm and the head, which give the logits, [outputs, vocabulary]. An embedding model has no head.
Graph predict(Builder g, Value x, WeightSource& source, op::RmsNorm norm);

// x + body(norm(x)). `norm` names its weights in the layer, and outlives the result.
Sublayer pre_norm(std::string_view norm, Sublayer body);

// silu(gate) * up, or gelu(gate) * up, as the model's config says.
Value gated_activation(Builder& g, Value gate, Value up, const ModelConfig& model);
// For an op that has SiLU built in.
void expect_silu(const ModelConfig& model);

Value gated_mlp(Builder& g, Value x, const Layer& layer);

// All of the above as Llama arranges them: pre-norm blocks of this mixer and this MLP.
Graph build_decoder(WeightSource& source, const Sublayer& mixer, const Sublayer& mlp = gated_mlp);

}  // namespace triga
