// The operations of a graph. Each makes one f32 matrix [rows, width]; devices/reference defines its values.
#pragma once

#include <cstddef>
#include <string_view>
#include <variant>
#include <vector>

#include "graph/weight.h"

namespace triga {
namespace op {

// Rows that the caller supplies, such as another stage's result. It belongs to no device.
struct Input {
  static constexpr std::string_view kName = "input";
};

// () -> table[token id]
struct Embed {
  static constexpr std::string_view kName = "embed";
  Weight table;  // [vocabulary, width]
};

// (x) -> x * weight^T + bias
struct Linear {
  static constexpr std::string_view kName = "linear";
  Weight weight;            // [width, x's width]
  std::vector<float> bias;  // [width] or empty
};

// (x) -> x / sqrt(mean(x^2) + epsilon) * scale, over each run of scale.size() values: a row, or a head.
struct RmsNorm {
  static constexpr std::string_view kName = "rms_norm";
  std::vector<float> scale;
  float epsilon = 0;
};

// () -> [cos(a) ..., sin(a) ...] * magnitude, where a = position * frequencies, rounded to f32 as in
// training. Layers with the same RoPE share one node.
struct RopeAngles {
  static constexpr std::string_view kName = "rope_angles";
  std::vector<float> frequencies;  // [width / 2]
  float magnitude = 1;
};

// (x, angles) -> x, with the first angles-width values of each head turned in pairs.
struct Rope {
  static constexpr std::string_view kName = "rope";
  size_t head_dim = 0;
  bool interleaved = false;  // pairs are neighbours, not half of the turned part apart
};

// (q, k, v) -> softmax(q * K^T * scale) * V for each head. It first adds k and v to its own part of the KV
// cache; a token then sees its sequence up to itself. Consecutive query heads share a KV head.
struct PagedAttention {
  static constexpr std::string_view kName = "paged_attention";
  size_t heads = 0;
  size_t kv_heads = 0;
  size_t head_dim = 0;
  size_t window = 0;  // how many tokens one sees, itself included; 0 is all
  float scale = 1;
  size_t part = 0;  // of the KV cache; the Builder numbers them from 0
};

// (gate, up) -> silu(gate) * up
struct SwiGlu {
  static constexpr std::string_view kName = "swiglu";
};

// (a, b) -> a + b
struct Add {
  static constexpr std::string_view kName = "add";
};

// (x) -> the rows that the batch wants results for.
struct SelectOutputs {
  static constexpr std::string_view kName = "select_outputs";
};

}  // namespace op

using Op = std::variant<op::Input, op::Embed, op::Linear, op::RmsNorm, op::RopeAngles, op::Rope,
                        op::PagedAttention, op::SwiGlu, op::Add, op::SelectOutputs>;

}  // namespace triga
