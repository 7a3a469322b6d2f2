#include "engine/sampler.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cfloat>
#include <cmath>

namespace triga {
namespace {

// Whole vocabularies are read in runs of a fixed length, which the compiler turns into vector code.
constexpr size_t kRun = 16;

float highest(std::span<const float> logits) {
  std::array<float, kRun> best;
  best.fill(-FLT_MAX);
  size_t at = 0;
  for (; at + kRun <= logits.size(); at += kRun) {
    for (size_t i = 0; i < kRun; ++i) best[i] = logits[at + i] > best[i] ? logits[at + i] : best[i];
  }
  for (; at < logits.size(); ++at) best[0] = std::max(best[0], logits[at]);
  return std::ranges::max(best);
}

}  // namespace

double RandomStream::next() {
  uint64_t bits = state_ += 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return static_cast<double>((bits ^ (bits >> 31)) >> 11) * 0x1p-53;
}

bool all_finite(std::span<const float> logits) {
  // Only an exponent of all ones carries into the sign bit.
  const auto carry = [](float logit) { return (std::bit_cast<uint32_t>(logit) & 0x7f800000U) + 0x00800000U; };
  uint32_t carries = 0;
  for (const float logit : logits) carries |= carry(logit);
  return carries >> 31 == 0;
}

double log_sum_exp(std::span<const float> logits) {
  const float top = highest(logits);
  double total = 0;
  for (const float logit : logits) total += std::exp(logit - top);
  return top + std::log(total);
}

Sampler::Sampler(size_t vocab_size) {
  penalized_.reserve(vocab_size);
  candidates_.reserve(vocab_size);
}

TokenId Sampler::sample(std::span<const float> logits, const SamplingRules& rules,
                        std::span<const TokenId> history, size_t prompt_size, RandomStream& random) {
  logits = penalize(logits, rules, history, prompt_size);
  const float top = highest(logits);
  if (rules.temperature == 0)
    return static_cast<TokenId>(std::find(logits.begin(), logits.end(), top) - logits.begin());

  if (rules.top_k != 0 && rules.top_k < logits.size()) {
    gather_best(logits, rules.top_k);
  } else {
    // All that lies below this weighs less together than a float's rounding of the likeliest token.
    const float cutoff = top + rules.temperature * std::log(0x1p-24F / static_cast<float>(logits.size()));
    candidates_.clear();
    for (size_t id = 0; id < logits.size(); ++id) {
      if (logits[id] >= cutoff) candidates_.push_back({logits[id], static_cast<TokenId>(id)});
    }
  }
  for (Candidate& candidate : candidates_)
    candidate.score = std::exp((candidate.score - top) / rules.temperature);
  if (rules.top_p < 1) keep_nucleus(rules.top_p);
  if (rules.min_p > 0)
    std::erase_if(candidates_, [&](const Candidate& candidate) { return candidate.score < rules.min_p; });

  double total = 0;
  for (const Candidate& candidate : candidates_) total += candidate.score;
  const double drawn = random.next() * total;
  double passed = 0;
  for (const Candidate& candidate : candidates_) {
    if ((passed += candidate.score) > drawn) return candidate.id;
  }
  return candidates_.back().id;
}

void Sampler::logprobs(std::span<const float> logits, TokenId token, std::span<TokenLogprob> out) {
  const double normalizer = log_sum_exp(logits);
  gather_best(logits, out.size() - 1);
  for (size_t i = 0; i < out.size(); ++i) {
    const TokenId id = i == 0 ? token : candidates_[i - 1].id;
    out[i] = {id, static_cast<float>(logits[id] - normalizer)};
  }
}

std::span<const float> Sampler::penalize(std::span<const float> logits, const SamplingRules& rules,
                                         std::span<const TokenId> history, size_t prompt_size) {
  if (rules.repetition_penalty == 1 && rules.presence_penalty == 0 && rules.frequency_penalty == 0)
    return logits;
  penalized_.assign(logits.begin(), logits.end());
  // These two assign from the original logit, so that a token that repeats pays once.
  const auto repeated = [&](TokenId id) {
    const float scaled =
        logits[id] > 0 ? logits[id] / rules.repetition_penalty : logits[id] * rules.repetition_penalty;
    return std::clamp(scaled, -FLT_MAX, FLT_MAX);
  };
  const std::span<const TokenId> answer = history.subspan(prompt_size);
  for (const TokenId id : history.first(prompt_size)) penalized_[id] = repeated(id);
  for (const TokenId id : answer) penalized_[id] = repeated(id) - rules.presence_penalty;
  for (const TokenId id : answer) penalized_[id] -= rules.frequency_penalty;
  return penalized_;
}

// Leaves them in order. A heap of the best so far rejects most of the vocabulary with one comparison.
void Sampler::gather_best(std::span<const float> logits, size_t count) {
  candidates_.clear();
  if (count == 0) return;
  for (size_t id = 0; id < count; ++id) candidates_.push_back({logits[id], static_cast<TokenId>(id)});
  std::make_heap(candidates_.begin(), candidates_.end());
  float worst = candidates_.front().score;
  for (size_t id = count; id < logits.size(); ++id) {
    if (logits[id] <= worst) continue;
    std::pop_heap(candidates_.begin(), candidates_.end());
    candidates_.back() = {logits[id], static_cast<TokenId>(id)};
    std::push_heap(candidates_.begin(), candidates_.end());
    worst = candidates_.front().score;
  }
  std::sort_heap(candidates_.begin(), candidates_.end());
}

// The nucleus is nearly always small, so candidates are put in order only as far as it reaches.
void Sampler::keep_nucleus(float top_p) {
  double wanted = 0;
  for (const Candidate& candidate : candidates_) wanted += candidate.score;
  wanted *= top_p;

  auto next = candidates_.begin();
  for (std::ptrdiff_t batch = 64; next != candidates_.end() && wanted > 0; batch *= 8) {
    const auto sorted_end = next + std::min(batch, candidates_.end() - next);
    std::partial_sort(next, sorted_end, candidates_.end());
    for (; next != sorted_end && wanted > 0; ++next) wanted -= next->score;
  }
  candidates_.erase(next, candidates_.end());
}

}  // namespace triga
