// What a checkpoint says of its model, in one form for every file format. All sizes are checked, and are not
// 0 unless a comment says when.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/media_kind.h"
#include "triga/token.h"

namespace triga {

struct RopeConfig {
  enum class Scaling { kNone, kLinear, kLlama3, kYarn, kLongRope };

  double theta = 10000;
  size_t rotary_dim = 0;     // how many of a head's values turn; even, and 0 in a layer without RoPE
  bool interleaved = false;  // pairs are (2i, 2i + 1), not (i, i + rotary_dim / 2)

  Scaling scaling = Scaling::kNone;
  double factor = 1;
  size_t original_context = 0;  // llama3, YaRN and LongRoPE
  double low_freq_factor = 1;   // llama3
  double high_freq_factor = 4;  // llama3
  double beta_fast = 32;        // YaRN
  double beta_slow = 1;         // YaRN
  bool truncate = true;         // YaRN: round the ramp's ends outwards
  double attention_factor = 1;  // multiplies cos and sin; a scaling's default is already worked out

  // [rotary_dim / 2] or empty: LongRoPE's factors in use, or llama3 scaling as a GGUF stores it.
  std::vector<float> frequency_divisors;
  std::vector<float> long_divisors;  // LongRoPE's factors for a context past the original one
  std::vector<uint8_t> axes;         // [rotary_dim / 2] or empty: as in op::RopeAngles; only with a tower

  bool operator==(const RopeConfig&) const = default;
};

struct DeltaRuleConfig {
  size_t key_heads = 0;
  size_t value_heads = 0;  // a multiple of key_heads
  size_t key_dim = 0;
  size_t value_dim = 0;
  bool heads_take_turns = false;  // value heads that share a key head are key_heads apart, not consecutive
};

struct ExpertsConfig {
  size_t count = 0;
  size_t chosen = 0;         // for each token; at most `count`
  bool renormalise = false;  // the shares of the chosen add up to 1
};

// How a layer lets a token see those before it.
enum class Mixer { kAttention, kShortConv, kDeltaRule };

// The sizes of the mixers that a layer does not have are 0.
struct LayerConfig {
  Mixer mixer = Mixer::kAttention;

  size_t heads = 0;
  size_t kv_heads = 0;  // divides heads
  size_t head_dim = 0;
  size_t window = 0;                     // a token attends to this many, itself included; 0 is all
  std::optional<float> attention_scale;  // else 1 / sqrt(head_dim)
  RopeConfig rope;

  size_t conv_taps = 0;  // of the short convolution, or of the one before the delta rule; 2 or more
  DeltaRuleConfig delta_rule;

  size_t intermediate_size = 0;          // of the MLP, or of one expert
  std::optional<ExpertsConfig> experts;  // in place of the MLP
};

// Granite's constant factors. All are positive.
struct Multipliers {
  float embedding = 1;
  float residual = 1;  // of what each sublayer adds
  float logits = 1;
};

// What the model's makers recommend.
struct SamplingDefaults {
  std::optional<float> temperature;
  std::optional<int> top_k;
  std::optional<float> top_p;
  std::optional<float> min_p;
  std::optional<float> repetition_penalty;
};

// Which tokens' hidden states make an embedding.
enum class Pooling { kLast, kMean, kFirst };

// How a text model takes the rows of its tower. A row holds what replaces its token's embedding, and then
// what each of the first `deep_layers` layers adds to that token's hidden state when it is done.
struct MediaUse {
  MediaKind kind = MediaKind::kImage;
  size_t deep_layers = 0;
  size_t two_way_tokens = 0;  // set if a piece's tokens all see each other: the most that one has
  // Set in a speech model. Its rows are no tokens of the graph's, and fill this many slots of memory: a row
  // holds the key and then the value of each attention node that reads them.
  size_t memory_slots = 0;
};

struct ModelConfig {
  std::string architecture;  // transformers' model_type, such as "qwen3"
  size_t vocab_size = 0;
  size_t hidden_size = 0;
  size_t context_length = 0;  // what it was trained or extended to
  // What LongRoPE's long factors would reach, if its short ones were chosen; else 0. They are chosen at load.
  size_t long_context_length = 0;
  float norm_epsilon = 0;
  float norm_offset = 0;  // 1 where a file holds each norm's scale less 1
  Multipliers multipliers;
  std::string activation;  // transformers' hidden_act, such as "silu"
  std::vector<LayerConfig> layers;
  std::optional<Pooling> pooling;  // set for an embedding model, which has no head
  bool embeds_messages = false;    // a text to embed goes through the chat template, as a user's message
  std::optional<MediaUse> media;   // set if its tower was read

  std::vector<TokenId> eos_token_ids;  // from the configs; the tokenizer may know more
  SamplingDefaults sampling;
};

}  // namespace triga
