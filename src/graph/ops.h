// The operations of a graph. Each makes one f32 matrix [rows, width]; devices/reference defines its values.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <variant>
#include <vector>

#include "graph/weight.h"

namespace triga {

// Time, height and width. A text's positions are the same on all three.
inline constexpr size_t kPositionAxes = 3;

// What one node remembers of a sequence from token to token. It is f32, and all zeros at a sequence's start.
struct StatePart {
  size_t part = 0;  // the Builder numbers them from 0
  size_t floats = 0;
};

namespace op {

// Rows that the caller supplies, such as another stage's result. It belongs to no device.
struct Input {
  static constexpr std::string_view kName = "input";
  float blank = 0;  // in a text model: every value of a row that is no media's
};

// () -> table[token id]
struct Embed {
  static constexpr std::string_view kName = "embed";
  Weight table;              // [vocabulary, width]
  bool by_position = false;  // the row is the token's position, not its id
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

// (x) -> (x - mean(x)) / sqrt(variance(x) + epsilon) * scale + bias, over each row.
struct LayerNorm {
  static constexpr std::string_view kName = "layer_norm";
  std::vector<float> scale;  // [width]
  std::vector<float> bias;   // [width]
  float epsilon = 0;
};

// () -> [cos(a) ..., sin(a) ...] * magnitude, where a = position * frequencies, rounded to f32 as in
// training. Layers with the same RoPE share one node.
struct RopeAngles {
  static constexpr std::string_view kName = "rope_angles";
  std::vector<float> frequencies;  // [width / 2]
  float magnitude = 1;
  std::vector<uint8_t> axes;  // for each frequency, the axis whose position it takes; or empty
};

// (x, angles) -> x, with the first angles-width values of each head turned in pairs.
struct Rope {
  static constexpr std::string_view kName = "rope";
  size_t head_dim = 0;
  bool interleaved = false;  // pairs are neighbours, not half of the turned part apart
};

// (q, k, v) -> softmax(q * K^T * scale) * V for each head. It first adds k and v to its own part of the KV
// cache; a token then sees the slots that BatchSequence::seen() gives, which for text are those up to its
// own. Consecutive query heads share a KV head.
struct PagedAttention {
  static constexpr std::string_view kName = "paged_attention";
  size_t heads = 0;
  size_t kv_heads = 0;
  size_t head_dim = 0;
  size_t window = 0;  // how many tokens one sees, itself included; 0 is all
  float scale = 1;
  size_t part = 0;  // of the KV cache; the Builder numbers them from 0
  // A sequence may start with slots of *memory*, which no row made: the caller writes an encoder's keys and
  // values there. A node that reads them sees nothing else, and in any other node they may hold anything.
  // With 0 here, each sequence gives the length, and the other nodes see the memory as earlier tokens: so a
  // policy's expert sees its prefix.
  size_t memory_slots = 0;
  bool reads_memory = false;

  bool is_given_memory() const { return reads_memory || memory_slots == 0; }
};

// (q, k, v) -> softmax(q * k^T * scale) * v for each head. A row sees every row of its sequence, and nothing
// is cached.
struct DenseAttention {
  static constexpr std::string_view kName = "dense_attention";
  size_t heads = 0;
  size_t head_dim = 0;
  float scale = 1;
};

// (x) -> for each column, its taps times the sequence's latest values there, plus the bias.
// State: the rows of x before this one, [taps - 1, width], oldest first.
struct ShortConv {
  static constexpr std::string_view kName = "short_conv";
  size_t taps = 0;             // 2 or more
  std::vector<float> weights;  // [taps, width]; the last tap is the token's own
  std::vector<float> bias;     // [width] or empty
  bool silu = false;           // of the result
  size_t part = 0;             // of the state

  StatePart state() const { return {part, weights.size() / taps * (taps - 1)}; }
};

// (qkv, a, b) -> the gated delta rule, [value_heads * value_dim]. qkv is all the heads of q, of k, then of v;
// a and b are [value_heads]. Each head of q and k is first divided by sqrt(its sum of squares + kEpsilon).
// Then
//   S *= exp(decay_rate * softplus(a + decay_bias))
//   S += k * ((v - S^T k) * sigmoid(b))^T
// and the result is S^T q / sqrt(key_dim). State: S, [value_heads, key_dim, value_dim].
struct DeltaRule {
  static constexpr std::string_view kName = "delta_rule";
  static constexpr float kEpsilon = 1e-6F;
  size_t key_heads = 0;
  size_t value_heads = 0;  // a multiple of key_heads
  size_t key_dim = 0;
  size_t value_dim = 0;
  bool heads_take_turns = false;  // those that share a key head are key_heads apart, not consecutive
  std::vector<float> decay_rate;  // [value_heads], negative
  std::vector<float> decay_bias;  // [value_heads]
  size_t part = 0;                // of the state

  size_t key_head(size_t value_head) const {
    return heads_take_turns ? value_head % key_heads : value_head / (value_heads / key_heads);
  }
  StatePart state() const { return {part, value_heads * key_dim * value_dim}; }
};

// (x, scores) -> the sum of share * down(silu(gate(x)) * up(x)) over the `chosen` experts with the highest
// scores; of equal ones, the first. The shares are the softmax of all the scores, or with `renormalise` of
// the chosen.
struct MixExperts {
  static constexpr std::string_view kName = "mix_experts";
  struct Expert {
    Weight gate;  // [inner, width]
    Weight up;    // as gate
    Weight down;  // [width, inner]
  };
  std::vector<Expert> experts;  // each of the three has one shape and one dtype in all
  size_t chosen = 0;
  bool renormalise = false;

  size_t inner() const { return experts[0].gate.rows(); }
};

// (gate, up) -> silu(gate) * up
struct SwiGlu {
  static constexpr std::string_view kName = "swiglu";
};

// (gate, up) -> gelu(gate) * up, with GELU in its tanh form
struct GeGlu {
  static constexpr std::string_view kName = "geglu";
};

// (x) -> x * (1 + erf(x / sqrt(2))) / 2
struct Gelu {
  static constexpr std::string_view kName = "gelu";
};

// (x) -> x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3))) / 2
struct GeluTanh {
  static constexpr std::string_view kName = "gelu_tanh";
};

// (gate, x) -> sigmoid(gate) * x
struct SigmoidGate {
  static constexpr std::string_view kName = "sigmoid_gate";
};

// (a, b) -> a * b
struct Multiply {
  static constexpr std::string_view kName = "multiply";
};

// (x) -> x * factor
struct Scale {
  static constexpr std::string_view kName = "scale";
  float factor = 1;
};

// (x) -> of each run of `period` values, those in [first, first + count).
struct Slice {
  static constexpr std::string_view kName = "slice";
  size_t period = 0;
  size_t first = 0;
  size_t count = 0;
};

// (a, b, ...) -> their rows side by side.
struct Concat {
  static constexpr std::string_view kName = "concat";
};

// (a, b) -> a + b
struct Add {
  static constexpr std::string_view kName = "add";
};

// (x) -> the rows that the batch wants results for.
struct SelectOutputs {
  static constexpr std::string_view kName = "select_outputs";
};

// (x) -> for each row that the batch wants results for, the `count` rows from it on: side by side, or their
// mean.
struct MergeRows {
  static constexpr std::string_view kName = "merge_rows";
  size_t count = 0;
  bool average = false;
};

}  // namespace op

using Op =
    std::variant<op::Input, op::Embed, op::Linear, op::RmsNorm, op::RopeAngles, op::Rope, op::PagedAttention,
                 op::ShortConv, op::DeltaRule, op::MixExperts, op::SwiGlu, op::GeGlu, op::SigmoidGate,
                 op::Multiply, op::Scale, op::Slice, op::Add, op::SelectOutputs, op::LayerNorm,
                 op::DenseAttention, op::Gelu, op::GeluTanh, op::Concat, op::MergeRows>;

}  // namespace triga
