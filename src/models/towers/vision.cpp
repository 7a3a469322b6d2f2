#include "models/towers/vision.h"

#include "models/towers/patches.h"

namespace triga {

Encoder build_encoder(WeightSource& source, const VisionConfig& config) {
  return std::visit([&](const auto& own) { return build_vision(source, config, own); }, config.family);
}

Value siglip(Builder& g, WeightSource& source, const VisionConfig& config) {
  const Weights w(source);
  const size_t places = config.patches_a_side() * config.patches_a_side();
  const Value patches = g.input("patches", patch_values(config));
  const Value positions = g.embed(
      "positions", {source.precise_matrix("embeddings.position_embedding.weight", places, config.hidden)});
  Value x =
      g.linear("embed", patches,
               w["embeddings.patch_embedding"].linear(config.hidden, patch_values(config), Bias::kRequired));
  x = g.add("add_positions", x, positions);
  for (size_t i = 0; i < config.layers; ++i) {
    const std::string name = "layers." + std::to_string(i);
    const auto scope = g.scope(name);
    x = encoder_layer(g, x, w["encoder"][name], encoder_shape(config));
  }
  return g.layer_norm("norm", x, w["post_layernorm"].layer_norm(config.hidden, config.epsilon));
}

std::string repeated(std::string_view token, size_t count) {
  std::string text;
  text.reserve(token.size() * count);
  for (size_t i = 0; i < count; ++i) text += token;
  return text;
}

}  // namespace triga
