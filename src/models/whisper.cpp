// Whisper's decoder. Each layer attends to the text so far, and then to a memory of the recording.
#include <cmath>
#include <string>
#include <utility>

#include "models/encoder_layers.h"
#include "models/families.h"
#include "models/towers/audio_encoder.h"

namespace triga {
namespace {

// x + attention(norm(x)). x: [tokens, hidden].
Value whisper_attention(Builder& g, Value x, const Weights& layer, const ModelConfig& config,
                        const op::PagedAttention& attention) {
  const auto scope = g.scope(attention.reads_memory ? "cross_attn" : "attn");
  const std::string name = attention.reads_memory ? "encoder_attn" : "self_attn";
  const Weights w = layer[name];
  const size_t hidden = config.hidden_size;
  const Value normed =
      g.layer_norm("norm", x, layer[name + "_layer_norm"].layer_norm(hidden, config.norm_epsilon));
  const Value q = g.linear("q_proj", normed, w["q_proj"].linear(hidden, hidden, Bias::kRequired));
  Value k = q;  // with a memory, no row sees these
  Value v = q;
  if (!attention.reads_memory) {
    k = g.linear("k_proj", normed, w["k_proj"].linear(hidden, hidden));
    v = g.linear("v_proj", normed, w["v_proj"].linear(hidden, hidden, Bias::kRequired));
  }
  const Value mixed = g.paged_attention("attend", q, k, v, attention);
  return g.add("add", x, g.linear("o_proj", mixed, w["out_proj"].linear(hidden, hidden, Bias::kRequired)));
}

}  // namespace

Graph build_whisper(WeightSource& source) {
  const ModelConfig& config = source.config();
  const size_t hidden = config.hidden_size;
  const size_t memory = config.media->memory_slots;
  const Weights decoder = Weights(source)["model.decoder"];

  Builder g;
  Value x = g.embed("embed", Weights(source)["model.embed_tokens"].embedding(config.vocab_size, hidden));
  const Weight places =
      source.precise_matrix("model.decoder.embed_positions.weight", config.context_length - memory, hidden);
  x = g.add("add_positions", x, g.embed("positions", {places, /*by_position=*/true}));
  for (size_t i = 0; i < config.layers.size(); ++i) {
    const std::string name = "layers." + std::to_string(i);
    const auto scope = g.scope(name);
    const LayerConfig& layer = config.layers[i];
    op::PagedAttention attention{.heads = layer.heads,
                                 .kv_heads = layer.heads,
                                 .head_dim = layer.head_dim,
                                 .scale = 1 / std::sqrt(static_cast<float>(layer.head_dim)),
                                 .memory_slots = memory};
    x = whisper_attention(g, x, decoder[name], config, attention);
    attention.reads_memory = true;
    x = whisper_attention(g, x, decoder[name], config, attention);
    if (i + 1 == config.layers.size()) x = g.select_outputs("outputs", x);
    x = encoder_mlp(g, x, decoder[name],
                    {hidden, layer.heads, layer.intermediate_size, config.norm_epsilon, config.activation},
                    kWhisperNames);
  }
  x = g.layer_norm("norm", x, decoder["layer_norm"].layer_norm(hidden, config.norm_epsilon));
  x = g.linear("lm_head", x, Weights(source)["lm_head"].linear(config.vocab_size, hidden));
  return std::move(g).finish(x);
}

}  // namespace triga
