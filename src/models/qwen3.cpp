// Qwen3: Llama, with each head of q and k normalised before RoPE.
#include "models/decoder.h"
#include "models/families.h"

namespace triga {

Graph build_qwen3(WeightSource& source) {
  return build_decoder(source, [](Builder& g, Value x, const Layer& layer) {
    const Weights w = layer.weights["self_attn"];
    Qkv qkv = project_qkv(g, x, layer, Bias::kIfPresent);
    qkv.q = g.rms_norm("q_norm", qkv.q, w["q_norm"].rms_norm(layer.config.head_dim));
    qkv.k = g.rms_norm("k_norm", qkv.k, w["k_norm"].rms_norm(layer.config.head_dim));
    return attend(g, qkv, layer);
  });
}

}  // namespace triga
