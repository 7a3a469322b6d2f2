// What a checkpoint says of its model, in one form for every file format. All sizes are checked and not 0.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "triga/token.h"

namespace triga {

struct RopeConfig {
  enum class Scaling { kNone, kLinear, kLlama3, kYarn };

  double theta = 10000;
  size_t rotary_dim = 0;     // how many of a head's values turn; even
  bool interleaved = false;  // pairs are (2i, 2i + 1), not (i, i + rotary_dim / 2)

  Scaling scaling = Scaling::kNone;
  double factor = 1;
  size_t original_context = 0;  // llama3 and YaRN
  double low_freq_factor = 1;   // llama3
  double high_freq_factor = 4;  // llama3
  double beta_fast = 32;        // YaRN
  double beta_slow = 1;         // YaRN
  bool truncate = true;         // YaRN: round the ramp's ends outwards
  double attention_factor = 1;  // multiplies cos and sin; YaRN's default is already worked out

  std::vector<float> frequency_divisors;  // [rotary_dim / 2] or empty: how a GGUF stores llama3 scaling

  bool operator==(const RopeConfig&) const = default;
};

struct LayerConfig {
  size_t heads = 0;
  size_t kv_heads = 0;  // divides heads
  size_t head_dim = 0;
  size_t intermediate_size = 0;
  size_t window = 0;  // a token attends to this many, itself included; 0 is all
  RopeConfig rope;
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

struct ModelConfig {
  std::string architecture;  // transformers' model_type, such as "qwen3"
  size_t vocab_size = 0;
  size_t hidden_size = 0;
  size_t context_length = 0;  // what it was trained or extended to
  float norm_epsilon = 0;
  std::string activation;  // transformers' hidden_act, such as "silu"
  std::vector<LayerConfig> layers;
  std::optional<Pooling> pooling;  // set for an embedding model, which has no head
  bool embeds_messages = false;    // a text to embed goes through the chat template, as a user's message

  std::vector<TokenId> eos_token_ids;  // from the configs; the tokenizer may know more
  SamplingDefaults sampling;
};

}  // namespace triga
