#include "verify/small_graph.h"

#include <cmath>
#include <string>

#include "graph/builder.h"
#include "support/random_tensor.h"

namespace triga::test {

Graph SmallGraph::build() const {
  constexpr size_t kVocabulary = 200;
  constexpr size_t kHead = 32;
  std::mt19937 random(seed);
  Builder g;
  const auto matrix = [&](size_t rows, size_t columns) {
    return op::Linear{
        {random_tensor(random, dtype, {rows, columns}, 1 / std::sqrt(static_cast<float>(columns)))}};
  };
  const auto norm = [&](Value x) {
    std::vector<float> scale = random_floats(random, hidden, 0.2F);
    for (float& value : scale) value += 1;
    return g.rms_norm("norm", x, {scale, 1e-5F});
  };

  Value x = g.embed("embed", {{random_tensor(random, dtype, {kVocabulary, hidden})}});
  op::RopeAngles frequencies;
  for (size_t i = 0; i < kHead / 2; ++i)
    frequencies.frequencies.push_back(std::pow(0.6F, static_cast<float>(i)));
  const Value angles = g.rope_angles("rope", frequencies);
  for (size_t layer = 0; layer < layers; ++layer) {
    const auto in_layer = g.scope("layers." + std::to_string(layer));
    {
      const auto scope = g.scope("attn");
      const Value normed = norm(x);
      Value q = g.linear("q_proj", normed, matrix(hidden, hidden));
      Value k = g.linear("k_proj", normed, matrix(kHead, hidden));
      const Value v = g.linear("v_proj", normed, matrix(kHead, hidden));
      q = g.rope("q_rope", q, angles, {kHead});
      k = g.rope("k_rope", k, angles, {kHead});
      const Value mixed = g.paged_attention("attend", q, k, v, {hidden / kHead, 1, kHead, 0, 0.18F});
      x = g.add("add", x, g.linear("o_proj", mixed, matrix(hidden, hidden)));
    }
    if (layer + 1 == layers) x = g.select_outputs("outputs", x);
    const auto scope = g.scope("mlp");
    const Value normed = norm(x);
    const Value gate = g.linear("gate_proj", normed, matrix(2 * hidden, hidden));
    const Value act = g.swiglu("act", gate, g.linear("up_proj", normed, matrix(2 * hidden, hidden)));
    op::Linear down = matrix(hidden, 2 * hidden);
    if (outlier != 0) {
      down.bias.resize(hidden);
      if (layer == 1) down.bias[5] = outlier;
    }
    x = g.add("add", x, g.linear("down_proj", act, down));
  }
  const Value logits = g.linear("lm_head", norm(x), matrix(kVocabulary, hidden));
  return std::move(g).finish(logits);
}

}  // namespace triga::test
