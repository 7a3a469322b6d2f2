// Phi-3, Phi-3.5 and Phi-4: Llama, with q, k and v in one matrix, and the MLP's gate and up in another. RoPE
// may turn only the start of each head.
#include "models/attention.h"
#include "models/families.h"

namespace triga {
namespace {

Value phi3_attention(Builder& g, Value x, const Layer& layer) {
  const Qkv qkv = rotate(g, project_qkv(g, x, layer), layer);
  return project_output(g, attend(g, qkv, layer), layer);
}

Value mlp(Builder& g, Value x, const Layer& layer) {
  const Weights w = layer.weights["mlp"];
  const size_t hidden = layer.model.hidden_size;
  const size_t inner = layer.config.intermediate_size;
  const op::Linear gate_up = w["gate_up_proj"].linear(2 * inner, hidden);
  const Value gate = g.linear("gate_proj", x, rows_of(gate_up, 0, inner));
  const Value up = g.linear("up_proj", x, rows_of(gate_up, inner, inner));
  return g.linear("down_proj", gated_activation(g, gate, up, layer.model),
                  w["down_proj"].linear(hidden, inner));
}

}  // namespace

Graph build_phi3(WeightSource& source) { return build_decoder(source, phi3_attention, mlp); }

}  // namespace triga
