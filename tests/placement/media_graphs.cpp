#include "placement/media_graphs.h"

#include <cmath>
#include <optional>
#include <string>
#include <utility>

#include "graph/builder.h"
#include "support/random_tensor.h"

namespace triga::test {
namespace {

class MediaBuilder : public Builder {
 public:
  static constexpr size_t kWidth = MediaDecoder::kWidth;
  static constexpr size_t kHeads = 2;
  static constexpr size_t kHeadDim = kWidth / kHeads;
  static constexpr float kScale = 0.18F;

  explicit MediaBuilder(DType dtype) : dtype_(dtype) {}

  Weight table(size_t rows) { return {random_tensor(random_, dtype_, {rows, kWidth})}; }

  Value project(std::string_view name, Value x, size_t rows = kWidth, size_t columns = kWidth) {
    const float size = 1 / std::sqrt(static_cast<float>(columns));
    return linear(
        name, x,
        {{random_tensor(random_, dtype_, {rows, columns}, size)}, random_floats(random_, rows, 0.3F)});
  }

  Value norm(std::string_view name, Value x) {
    std::vector<float> scale = random_floats(random_, kWidth, 0.2F);
    for (float& value : scale) value += 1;
    return layer_norm(name, x, {scale, random_floats(random_, kWidth, 0.2F), 1e-5F});
  }

  Value angles_on_axes() {
    op::RopeAngles angles;
    for (size_t i = 0; i < kHeadDim / 2; ++i) {
      angles.frequencies.push_back(std::pow(0.6F, static_cast<float>(i)));
      angles.axes.push_back(static_cast<uint8_t>(i % kPositionAxes));
    }
    return rope_angles("rope", angles);
  }

  // attend(q, k, v)
  template <class Attend>
  Value self_attention(Value x, std::optional<Value> angles, Attend attend) {
    const auto inside = scope("attn");
    const Value normed = norm("norm", x);
    Value q = project("q_proj", normed);
    Value k = project("k_proj", normed);
    const Value v = project("v_proj", normed);
    if (angles) {
      q = rope("q_rope", q, *angles, {kHeadDim});
      k = rope("k_rope", k, *angles, {kHeadDim});
    }
    return add("add", x, project("o_proj", attend(q, k, v)));
  }

 private:
  DType dtype_;
  std::mt19937 random_{1};
};

}  // namespace

Graph SmallEncoder::build() const {
  constexpr size_t kWidth = MediaBuilder::kWidth;
  MediaBuilder g(dtype);
  Value x;
  {
    const auto stage = g.scope("vision");
    x = g.project("patches", g.input("pixels", 96), kWidth, 96);
    x = g.add("add_positions", x, g.embed("positions", {g.table(40)}));
    const Value angles = g.angles_on_axes();
    for (size_t layer = 0; layer < layers; ++layer) {
      const auto scope = g.scope("layers." + std::to_string(layer));
      x = g.self_attention(x, angles, [&](Value q, Value k, Value v) {
        return g.dense_attention("attend", q, k, v,
                                 {MediaBuilder::kHeads, MediaBuilder::kHeadDim, MediaBuilder::kScale});
      });
      const auto mlp = g.scope("mlp");
      const Value up = g.project("up_proj", g.norm("norm", x), 2 * kWidth);
      const Value act = layer == 0 ? g.gelu("act", up) : g.gelu_tanh("act", up);
      x = g.add("add", x, g.project("down_proj", act, kWidth, 2 * kWidth));
    }
    const Value merged = g.merge_rows("merge", x, merge);
    const size_t columns = merge.average ? kWidth : merge.count * kWidth;
    const Value first = g.project("first_proj", merged, kWidth, columns);
    x = g.concat("rows", {first, g.project("second_proj", merged, kWidth / 2, columns)});
  }
  return std::move(g).finish(x);
}

Graph MediaDecoder::build() const {
  MediaBuilder g(DType::kF32);
  std::optional<Value> angles;
  Value x;
  if (memory_slots != 0) {
    x = g.embed("embed", {g.table(kVocabulary)});
    x = g.add("add_positions", x, g.embed("positions", {g.table(positions), /*by_position=*/true}));
  } else {
    const Value mask = g.input("text_mask", kWidth, /*blank=*/1);
    const Value media = g.input("media", kWidth);
    x = g.add("add_media", g.multiply("keep_text", g.embed("embed", {g.table(kVocabulary)}), mask), media);
    angles = g.angles_on_axes();
  }
  op::PagedAttention attention{MediaBuilder::kHeads, MediaBuilder::kHeads, MediaBuilder::kHeadDim, window,
                               MediaBuilder::kScale};
  attention.memory_slots = memory_slots;
  op::PagedAttention to_memory = attention;
  to_memory.reads_memory = true;
  for (size_t layer = 0; layer < 2; ++layer) {
    const auto scope = g.scope("layers." + std::to_string(layer));
    x = g.self_attention(x, angles, [&](Value q, Value k, Value v) {
      return g.paged_attention("attend", q, k, v, attention);
    });
    if (memory_slots == 0) continue;
    const auto cross = g.scope("cross");
    const Value q = g.project("q_proj", g.norm("norm", x));
    x = g.add("add", x, g.project("o_proj", g.paged_attention("attend", q, q, q, to_memory)));
  }
  const Value logits = g.project("lm_head", g.norm("norm", g.select_outputs("outputs", x)), kVocabulary);
  return std::move(g).finish(logits);
}

Graph SmallExpert::build() const {
  MediaBuilder g(DType::kF32);
  Value x;
  {
    const auto stage = g.scope("expert");
    x = g.input("actions", kWidth);
    op::PagedAttention attention{MediaBuilder::kHeads, MediaBuilder::kHeads, MediaBuilder::kHeadDim, 0,
                                 MediaBuilder::kScale};
    for (size_t layer = 0; layer < 2; ++layer) {
      const auto scope = g.scope("layers." + std::to_string(layer));
      attention.reads_memory = layer == 1;
      x = g.self_attention(x, std::nullopt, [&](Value q, Value k, Value v) {
        return g.paged_attention("attend", q, k, v, attention);
      });
    }
    x = g.project("out_proj", g.select_outputs("outputs", x));
  }
  return std::move(g).finish(x);
}

}  // namespace triga::test
