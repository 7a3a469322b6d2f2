#include "models/policies/stage_graphs.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/policy_stage.h"
#include "models/attention.h"
#include "models/rope.h"
#include "models/towers/vision.h"

namespace triga {
namespace {

std::string stack_layer_name(size_t index) { return "layers." + std::to_string(index); }

Layer stack_layer(WeightSource& source, size_t index, Value angles) {
  return {source.config(), source.config().layers[index], Weights(source)[stack_layer_name(index)], angles};
}

Value norm_for_attention(Builder& g, Value x, const Layer& layer) {
  return g.rms_norm("norm", x, layer.weights["input_layernorm"].rms_norm(layer.model.hidden_size));
}

struct Attended {
  Value x;  // the residual stream after it
  Qkv qkv;
};

Attended add_self_attention(Builder& g, Value x, const Layer& layer) {
  const auto scope = g.scope("attn");
  const Qkv qkv = rotate(g, project_qkv(g, norm_for_attention(g, x, layer), layer), layer);
  return {g.add("add", x, project_output(g, attend(g, qkv, layer), layer)), qkv};
}

Value add_cross_attention(Builder& g, Value x, const Layer& layer) {
  const auto scope = g.scope("cross_attn");
  const LayerConfig& c = layer.config;
  const size_t queries = c.heads * c.head_dim;
  Value q = norm_for_attention(g, x, layer);
  q = g.linear("q_proj", q, layer.weights["self_attn.q_proj"].linear(queries, layer.model.hidden_size));
  q = g.rope("q_rope", q, *layer.angles, {c.head_dim});
  // The op takes a key and a value from each row, though here no row sees them.
  const Value unseen = g.slice("unseen", q, {.period = queries, .count = c.kv_heads * c.head_dim});
  const Value mixed = g.paged_attention("attend", q, unseen, unseen,
                                        {.heads = c.heads,
                                         .kv_heads = c.kv_heads,
                                         .head_dim = c.head_dim,
                                         .scale = 1 / std::sqrt(static_cast<float>(c.head_dim)),
                                         .reads_memory = true});
  return g.add("add", x, project_output(g, mixed, layer));
}

Value add_gated_mlp(Builder& g, Value x, const Layer& layer) {
  const auto scope = g.scope("mlp");
  return pre_norm("post_attention_layernorm", gated_mlp)(g, x, layer);
}

struct KeyAndValue {
  Value k;  // [tokens, kv_heads * head_dim], after RoPE
  Value v;
};

// All that is needed of the last layer that the expert reads.
KeyAndValue key_and_value_only(Builder& g, Value x, const Layer& layer) {
  const auto scope = g.scope("attn");
  const Weights w = layer.weights["self_attn"];
  const size_t width = layer.config.kv_heads * layer.config.head_dim;
  const Value normed = norm_for_attention(g, x, layer);
  const Value k = g.linear("k_proj", normed, w["k_proj"].linear(width, layer.model.hidden_size));
  const Value v = g.linear("v_proj", normed, w["v_proj"].linear(width, layer.model.hidden_size));
  return {g.rope("k_rope", k, *layer.angles, {layer.config.head_dim}), v};
}

KeyAndValue project_for_cross_layer(Builder& g, KeyAndValue given, PolicySource& source, size_t index) {
  const auto scope = g.scope("cross_attn");
  const PolicyConfig& config = source.config();
  const Weights w = Weights(source.expert())[stack_layer_name(index)]["self_attn"];
  const size_t rows = config.expert.kv_heads * config.expert.head_dim;
  const size_t columns = config.backbone.kv_heads * config.backbone.head_dim;
  return {g.linear("k_proj", given.k, w["k_proj"].linear(rows, columns)),
          g.linear("v_proj", given.v, w["v_proj"].linear(rows, columns))};
}

}  // namespace

Graph vision_graph(PolicySource& source) {
  const VisionConfig& config = source.config().vision;
  const size_t merged = config.merge * config.merge;
  Builder g;
  const auto stage = g.scope(stage_name(PolicyStage::kVision));
  Value x = siglip(g, source.vision(), config);
  x = merged > 1 ? g.merge_rows("shuffle", x, {.count = merged}) : g.select_outputs("outputs", x);
  x = g.linear(
      "projection", x,
      Weights(source.vision())["projection"].linear(source.config().backbone.hidden, merged * config.hidden));
  return std::move(g).finish(x);
}

Graph prefix_graph(PolicySource& source, std::span<const ExpertLayer> layers) {
  const PolicyConfig& config = source.config();
  WeightSource& backbone = source.backbone();
  const size_t hidden = config.backbone.hidden;
  const size_t last = layers.back().backbone_layer;
  TRIGA_CHECK(last < config.backbone.layers);

  Builder g;
  const auto stage = g.scope(stage_name(PolicyStage::kPrefix));
  const Value factors = g.input("token_factors", hidden, /*blank=*/std::sqrt(static_cast<float>(hidden)));
  const Value given = g.input("rows", hidden);
  Value x = g.embed("embed", Weights(backbone)["embed_tokens"].embedding(config.vocab_size, hidden));
  x = g.add("add_rows", g.multiply("scale_tokens", x, factors), given);
  const Value angles = g.rope_angles("rope", rope_angles(backbone.config().layers[0].rope));

  std::vector<Value> memory;
  for (size_t i = 0, reader = 0; i <= last; ++i) {
    const auto scope = g.scope(stack_layer_name(i));
    const Layer layer = stack_layer(backbone, i, angles);
    KeyAndValue own;
    if (i == last) {
      own = key_and_value_only(g, x, layer);
    } else {
      const Attended attended = add_self_attention(g, x, layer);
      own = {attended.qkv.k, attended.qkv.v};
      x = add_gated_mlp(g, attended.x, layer);
    }
    if (layers[reader].backbone_layer != i) continue;
    if (layers[reader].is_cross) own = project_for_cross_layer(g, own, source, reader);
    memory.insert(memory.end(), {own.k, own.v});
    ++reader;
  }
  for (size_t i = last; i < config.backbone.layers; ++i) backbone.skip(stack_layer_name(i));
  x = g.select_outputs("outputs", g.concat("memory", std::move(memory)));
  return std::move(g).finish(x);
}

Value run_expert(Builder& g, Value x, PolicySource& source, std::span<const ExpertLayer> layers) {
  const PolicyConfig& config = source.config();
  WeightSource& expert = source.expert();
  std::optional<Value> after_prefix;
  std::optional<Value> from_zero;
  op::RopeAngles angles = rope_angles(expert.config().layers[0].rope);
  if (!std::ranges::all_of(layers, &ExpertLayer::is_cross)) after_prefix = g.rope_angles("rope", angles);
  angles.axes.assign(angles.frequencies.size(), kChunkAxis);
  if (std::ranges::any_of(layers, &ExpertLayer::is_cross)) from_zero = g.rope_angles("cross_rope", angles);

  for (size_t i = 0; i < layers.size(); ++i) {
    const auto scope = g.scope(stack_layer_name(i));
    const Layer layer = stack_layer(expert, i, layers[i].is_cross ? *from_zero : *after_prefix);
    x = layers[i].is_cross ? add_cross_attention(g, x, layer) : add_self_attention(g, x, layer).x;
    if (i + 1 == layers.size()) x = g.select_outputs("outputs", x);
    x = add_gated_mlp(g, x, layer);
  }
  const Weights w(expert);
  x = g.rms_norm("norm", x, w["norm"].rms_norm(config.expert.hidden));
  return g.linear("velocity", x,
                  w["action_out_proj"].precise_linear(config.padded_action_size, config.expert.hidden));
}

}  // namespace triga
