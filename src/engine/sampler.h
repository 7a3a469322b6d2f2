// From a row of logits to a token. Nothing here allocates after construction.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "devices/draw.h"
#include "engine/sampling_rules.h"
#include "triga/outputs.h"

namespace triga {

// SplitMix64. The standard library's distributions differ between platforms, and a seed should not.
class RandomStream {
 public:
  explicit RandomStream(uint64_t seed) : state_(seed) {}

  // In [0, 1).
  double next();

 private:
  uint64_t state_;
};

// From the system.
uint64_t random_seed();

// What a device needs to draw the token that a Sampler would, by rules that change no logits. A Sampler takes
// one number from the stream for each token, unless it is greedy.
Draw draw_for(const SamplingRules& rules, RandomStream random);

bool all_finite(std::span<const float> logits);

// The log of the sum of the exponentials: a logit less this is a log-probability.
double log_sum_exp(std::span<const float> logits);

// The tokens that a grammar allows.
struct TokenMask {
  std::span<const uint64_t> bits;  // any token past these is not allowed
  std::span<const TokenId> ends;   // allowed if may_end, whatever their bits
  bool may_end;
};

// Logits are finite, and as many as the vocabulary. Of equal ones, the lowest id comes first.
class Sampler {
 public:
  explicit Sampler(size_t vocab_size);

  // history: the prompt, then the answer so far. Empty only if the mask allows no token.
  std::optional<TokenId> sample(std::span<const float> logits, const SamplingRules& rules,
                                std::span<const TokenId> history, size_t prompt_size, RandomStream& random,
                                const std::optional<TokenMask>& mask = {});

  // out: `token`'s log-probability, then those of the likeliest tokens. At most one more than the vocabulary.
  void logprobs(std::span<const float> logits, TokenId token, std::span<TokenLogprob> out);

 private:
  struct Candidate {
    float score;  // a logit, and later a weight
    TokenId id;

    bool operator<(const Candidate& other) const {
      return score != other.score ? score > other.score : id < other.id;
    }
  };

  std::span<const float> penalize(std::span<const float> logits, const SamplingRules& rules,
                                  std::span<const TokenId> history, size_t prompt_size);
  std::span<const float> apply(const TokenMask& mask, std::span<const float> logits);
  float survey(std::span<const float> values);
  template <class Visit>
  void each_at_least(std::span<const float> surveyed, const float& least, Visit visit) const;
  void gather_best(std::span<const float> logits, size_t count);
  void keep_nucleus(double wanted);

  std::vector<float> penalized_;
  std::vector<float> masked_;
  std::vector<float> weights_;
  std::vector<float> group_tops_;  // of the values last surveyed
  std::vector<Candidate> candidates_;
};

}  // namespace triga
