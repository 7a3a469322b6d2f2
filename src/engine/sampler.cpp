#include "engine/sampler.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cfloat>
#include <cmath>
#include <functional>
#include <numbers>
#include <numeric>

namespace triga {
namespace {

// Whole vocabularies are read in runs of a fixed length, which the compiler turns into vector code.
constexpr size_t kRun = 16;

// Finite floats, as integers in the same order, whose maximum vectorises. It is its own inverse.
int32_t ordered(int32_t bits) { return bits ^ ((bits >> 31) & INT32_MAX); }

float highest(std::span<const float> logits) {
  int32_t best = INT32_MIN;
  for (const float logit : logits) best = std::max(best, ordered(std::bit_cast<int32_t>(logit)));
  return std::bit_cast<float>(ordered(best));
}

// Calls visit(index) for each value of at least `least`, which visit may raise. Few are, so whole runs are
// ruled out at once.
template <class Visit>
void each_at_least(std::span<const float> values, const float& least, Visit visit) {
  for (size_t at = 0; at < values.size(); at += 4 * kRun) {
    const size_t end = std::min(at + 4 * kRun, values.size());
    int found = 0;
    for (size_t i = at; i < end; ++i) found += values[i] >= least ? 1 : 0;
    for (size_t i = at; found != 0 && i < end; ++i) {
      if (values[i] >= least) visit(i);
    }
  }
}

// e^x for x <= 0, within 3 ulp, and 0 below -87. Unlike std::exp it vectorises, which makes it five times as
// fast.
float exp_of_negative(float x) {
  constexpr float kRounder = 0x1.8p23F;  // adding it leaves the nearest integer in the low bits
  const uint32_t in_range =
      std::bit_cast<uint32_t>(-std::abs(x)) <= std::bit_cast<uint32_t>(-87.0F) ? UINT32_MAX : 0;
  const float shifted = x * std::numbers::log2e_v<float> + kRounder;
  const float n = shifted - kRounder;
  const float r = x - n * 0.693359375F + n * 2.12194440e-4F;  // ln 2 in two parts
  const float series =
      1 + r * (1 + r * (0.5F + r * (1.0F / 6 + r * (1.0F / 24 + r * (1.0F / 120 + r * (1.0F / 720))))));
  const float power_of_two = std::bit_cast<float>((std::bit_cast<uint32_t>(shifted) + 127) << 23);
  return std::bit_cast<float>(std::bit_cast<uint32_t>(series * power_of_two) & in_range);
}

double sum(std::span<const float> values) {
  std::array<double, kRun> sums{};
  size_t at = 0;
  for (; at + kRun <= values.size(); at += kRun) {
    for (size_t i = 0; i < kRun; ++i) sums[i] += values[at + i];
  }
  for (; at < values.size(); ++at) sums[0] += values[at];
  return std::accumulate(sums.begin(), sums.end(), 0.0);
}

// The index at which the running sum of the weights passes `drawn`. Rounding may keep it just short: then
// the last that has any weight.
template <class Range, class Weight>
size_t find_share(const Range& range, Weight weight, double drawn) {
  size_t last = 0;
  for (size_t i = 0; i < range.size() && drawn >= 0; ++i) {
    drawn -= std::invoke(weight, range[i]);
    last = std::invoke(weight, range[i]) > 0 ? i : last;
  }
  return last;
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
  std::array<float, 1024> weights;
  for (size_t at = 0; at < logits.size(); at += weights.size()) {
    const size_t count = std::min(weights.size(), logits.size() - at);
    for (size_t i = 0; i < count; ++i) weights[i] = exp_of_negative(logits[at + i] - top);
    total += sum({weights.data(), count});
  }
  return top + std::log(total);
}

Sampler::Sampler(size_t vocab_size) : weights_(vocab_size) {
  penalized_.reserve(vocab_size);
  candidates_.reserve(vocab_size);
}

TokenId Sampler::sample(std::span<const float> logits, const SamplingRules& rules,
                        std::span<const TokenId> history, size_t prompt_size, RandomStream& random) {
  logits = penalize(logits, rules, history, prompt_size);
  const float top = highest(logits);
  if (rules.temperature == 0) {
    size_t first = SIZE_MAX;
    each_at_least(logits, top, [&](size_t id) { first = std::min(first, id); });
    return static_cast<TokenId>(first);
  }

  const float coldness = std::min(1 / rules.temperature, FLT_MAX);
  const auto weigh = [=](float logit) {
    return exp_of_negative((logit - top) * coldness);
  };  // the likeliest weighs 1
  double total = 0;
  if (rules.top_k != 0 && rules.top_k < logits.size()) {
    gather_best(logits, rules.top_k);
    for (Candidate& candidate : candidates_) total += candidate.score = weigh(candidate.score);
  } else if (rules.top_p == 1 && rules.min_p > 0) {
    candidates_.clear();  // with a margin for rounding, as the exact test comes below
    each_at_least(logits, top + rules.temperature * (std::log(rules.min_p) - 1),
                  [&](size_t id) { candidates_.push_back({weigh(logits[id]), static_cast<TokenId>(id)}); });
  } else {
    std::ranges::transform(logits, weights_.begin(), weigh);
    total = sum(weights_);
    if (rules.top_p == 1)
      return static_cast<TokenId>(find_share(weights_, std::identity(), random.next() * total));
    // Tokens lighter than the second of these cannot together reach into the nucleus.
    const float least = std::max(
        rules.min_p, static_cast<float>((1.0 - rules.top_p) * total / static_cast<double>(logits.size())));
    candidates_.clear();
    each_at_least(weights_, least,
                  [&](size_t id) { candidates_.push_back({weights_[id], static_cast<TokenId>(id)}); });
  }
  if (rules.top_p < 1) keep_nucleus(rules.top_p * total);
  std::erase_if(candidates_, [&](const Candidate& candidate) { return candidate.score < rules.min_p; });

  total = 0;
  for (const Candidate& candidate : candidates_) total += candidate.score;
  return candidates_[find_share(candidates_, &Candidate::score, random.next() * total)].id;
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
  each_at_least(logits, worst, [&](size_t id) {
    if (id < count || logits[id] == worst) return;
    std::pop_heap(candidates_.begin(), candidates_.end());
    candidates_.back() = {logits[id], static_cast<TokenId>(id)};
    std::push_heap(candidates_.begin(), candidates_.end());
    worst = candidates_.front().score;
  });
  std::sort_heap(candidates_.begin(), candidates_.end());
}

// The nucleus is nearly always small, so candidates are put in order only as far as it reaches.
void Sampler::keep_nucleus(double wanted) {
  auto next = candidates_.begin();
  for (std::ptrdiff_t batch = 64; next != candidates_.end() && wanted > 0; batch *= 8) {
    const auto sorted_end = next + std::min(batch, candidates_.end() - next);
    std::partial_sort(next, sorted_end, candidates_.end());
    for (; next != sorted_end && wanted > 0; ++next) wanted -= next->score;
  }
  candidates_.erase(next, candidates_.end());
}

}  // namespace triga
