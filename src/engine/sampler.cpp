#include "engine/sampler.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cfloat>
#include <cmath>
#include <cstring>
#include <functional>
#include <limits>
#include <numbers>
#include <numeric>
#include <random>

#include "base/arithmetic.h"

namespace triga {
namespace {

// Whole vocabularies are read in runs of a fixed length, which the compiler turns into vector code.
constexpr size_t kRun = 16;

constexpr size_t kGroup = 64;  // tokens that are ruled out together, by a mask's word or by their maximum
constexpr float kNever = -std::numeric_limits<float>::infinity();

// The compiler does not vectorise a maximum of floats by itself, for fear of NaN.
float highest(std::span<const float> values) {
  using Four [[gnu::vector_size(16)]] = float;
  const auto max = [](Four a, Four b) { return a > b ? a : b; };
  Four tops[kRun / 4];
  std::ranges::fill(tops, kNever + Four{});
  size_t at = 0;
  for (; at + kRun <= values.size(); at += kRun) {
    for (size_t i = 0; i < kRun / 4; ++i) {
      Four four;
      std::memcpy(&four, &values[at + 4 * i], sizeof four);
      tops[i] = max(tops[i], four);
    }
  }
  const Four top = max(max(tops[0], tops[1]), max(tops[2], tops[3]));
  float best = std::max(std::max(top[0], top[1]), std::max(top[2], top[3]));
  for (; at < values.size(); ++at) best = std::max(best, values[at]);
  return best;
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

uint64_t random_seed() {
  std::random_device source;
  return uint64_t{source()} << 32 | source();
}

Draw draw_for(const SamplingRules& rules, RandomStream random) {
  return {.wanted = true,
          .temperature = rules.temperature,
          .top_k = static_cast<uint32_t>(std::min<size_t>(rules.top_k, UINT32_MAX)),
          .top_p = rules.top_p,
          .min_p = rules.min_p,
          .uniform = random.next()};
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

Sampler::Sampler(size_t vocab_size) : weights_(vocab_size), group_tops_(ceil_div(vocab_size, kGroup)) {
  penalized_.reserve(vocab_size);
  masked_.reserve(vocab_size);
  candidates_.reserve(vocab_size);
}

// Returns the highest.
float Sampler::survey(std::span<const float> values) {
  for (size_t at = 0; at < values.size(); at += kGroup)
    group_tops_[at / kGroup] = highest(values.subspan(at, std::min(kGroup, values.size() - at)));
  return highest(group_tops_);
}

// Calls visit(index) for each value of at least `least`, which visit may raise. Few are, so whole groups are
// ruled out at once.
template <class Visit>
void Sampler::each_at_least(std::span<const float> surveyed, const float& least, Visit visit) const {
  for (size_t at = 0; at < surveyed.size(); at += kGroup) {
    if (group_tops_[at / kGroup] < least) continue;
    for (size_t i = at; i < std::min(at + kGroup, surveyed.size()); ++i) {
      if (surveyed[i] >= least) visit(i);
    }
  }
}

std::optional<TokenId> Sampler::sample(std::span<const float> logits, const SamplingRules& rules,
                                       std::span<const TokenId> history, size_t prompt_size,
                                       RandomStream& random, const std::optional<TokenMask>& mask) {
  logits = penalize(logits, rules, history, prompt_size);
  if (mask) logits = apply(*mask, logits);
  const float top = survey(logits);
  if (top == kNever) return std::nullopt;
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
    survey(weights_);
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
  survey(logits);
  gather_best(logits, out.size() - 1);
  for (size_t i = 0; i < out.size(); ++i) {
    const TokenId id = i == 0 ? token : candidates_[i - 1].id;
    out[i] = {id, static_cast<float>(logits[id] - normalizer)};
  }
}

std::span<const float> Sampler::penalize(std::span<const float> logits, const SamplingRules& rules,
                                         std::span<const TokenId> history, size_t prompt_size) {
  if (!rules.changes_logits()) return logits;
  penalized_.assign(logits.begin(), logits.end());
  // These two assign from the original logit, so that a token that repeats pays once.
  const auto repeated = [&](TokenId id) {
    const float scaled =
        logits[id] > 0 ? logits[id] / rules.repetition_penalty : logits[id] * rules.repetition_penalty;
    return std::clamp(scaled, -FLT_MAX, FLT_MAX);
  };
  const std::span<const TokenId> answer = history.subspan(prompt_size);
  for (const TokenId id : history.first(prompt_size)) {
    if (id >= 0) penalized_[id] = repeated(id);  // the others stand for media
  }
  for (const TokenId id : answer) penalized_[id] = repeated(id) - rules.presence_penalty;
  for (const TokenId id : answer) penalized_[id] -= rules.frequency_penalty;
  for (const auto& [id, bias] : rules.logit_bias) penalized_[id] += bias;
  return penalized_;
}

std::span<const float> Sampler::apply(const TokenMask& mask, std::span<const float> logits) {
  masked_.resize(logits.size());
  for (size_t at = 0; at < logits.size(); at += kGroup) {
    const size_t size = std::min(kGroup, logits.size() - at);
    const uint64_t present = UINT64_MAX >> (kGroup - size);
    const uint64_t allowed = at / kGroup < mask.bits.size() ? mask.bits[at / kGroup] & present : 0;
    // Most words are nearly all ones or nearly all zeros, and only the exceptions are visited.
    if (std::popcount(allowed) > 32) {
      std::copy_n(&logits[at], size, &masked_[at]);
      for (uint64_t rest = allowed ^ present; rest != 0; rest &= rest - 1)
        masked_[at + std::countr_zero(rest)] = kNever;
    } else {
      std::fill_n(&masked_[at], size, kNever);
      for (uint64_t rest = allowed; rest != 0; rest &= rest - 1)
        masked_[at + std::countr_zero(rest)] = logits[at + std::countr_zero(rest)];
    }
  }
  for (const size_t id : mask.ends) {
    if (id < logits.size()) masked_[id] = mask.may_end ? logits[id] : kNever;
  }
  return masked_;
}

// From surveyed logits, and leaves them in order. A heap of the best so far rejects most of the vocabulary
// with one comparison.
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
