#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "triga/token.h"

namespace triga {

// Penalties and biases apply first, then temperature, top-k, top-p and min-p.
struct SamplingParams {
  // Left empty, these five are what the model's makers recommend, or else have no effect. If neither
  // sets any of the first four, temperature is 0.7 and min_p is 0.1.
  std::optional<float> temperature;  // 0 is greedy
  std::optional<int> top_k;          // 0 or -1 keeps all
  std::optional<float> top_p;        // above 0, up to 1
  std::optional<float> min_p;        // 0 to 1, as a share of the likeliest token's probability
  std::optional<float>
      repetition_penalty;  // above 0; divides the logits of tokens in the prompt or the answer

  float presence_penalty = 0;           // subtracted from the logit of each token in the answer so far
  float frequency_penalty = 0;          // the same, for each time that it appears
  std::map<TokenId, float> logit_bias;  // added to these tokens' logits; from -100 to 100

  // If not empty, the answer is JSON that is valid under this JSON Schema, unless it is cut short. In a
  // chat, reasoning may come first. docs/structured-output.md has the keywords.
  std::string json_schema;

  // Each request has its own random stream, so a seed gives the same answer in any batch. Empty is random.
  std::optional<uint64_t> seed;

  // 0 is LLMOptions::max_tokens. An answer also ends when the context is full.
  size_t max_tokens = 0;
  // The answer ends before the first of these to appear in its text, even inside a token.
  std::vector<std::string> stop;
  // These end the answer as the model's own end tokens do: they are in its ids, and not in its text.
  std::vector<TokenId> stop_token_ids;
  bool ignore_eos = false;
  bool skip_special_tokens = true;

  // Reports each token's log-probability, and those of this many of the likeliest; up to 20. They are the
  // model's own, before penalties and temperature.
  std::optional<size_t> logprobs;
};

using UserSamplingParams = SamplingParams;
using LLMSamplingParams = SamplingParams;

}  // namespace triga
