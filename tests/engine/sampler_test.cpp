#include "engine/sampler.h"

#include <cmath>
#include <numeric>

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "engine/stop_strings.h"
#include "support/refusal.h"

namespace triga::test {
namespace {

// The share of draws that each token gets must be within five standard deviations of `weights`, normalised.
void expect_distribution(const std::vector<float>& probabilities, const SamplingRules& rules,
                         const std::vector<double>& weights) {
  constexpr int kDraws = 20'000;
  std::vector<float> logits;
  logits.reserve(probabilities.size());
  for (const float probability : probabilities) logits.push_back(std::log(probability) + 30);
  Sampler sampler(logits.size());
  RandomStream random(1);
  std::vector<double> shares(logits.size());
  for (int i = 0; i < kDraws; ++i)
    shares.at(sampler.sample(logits, rules, {}, 0, random).value()) += 1.0 / kDraws;
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  for (size_t id = 0; id < logits.size(); ++id) {
    const double p = weights[id] / total;
    EXPECT_NEAR(shares[id], p, 5 * std::sqrt(p * (1 - p) / kDraws) + 1e-9) << "token " << id;
  }
}

RC_GTEST_PROP(Sampler, AMaskIsAsIfTheOtherTokensWereNotThere, (uint64_t seed, bool may_end, bool dense)) {
  constexpr TokenId kEnd = 70;
  RandomStream random(seed);
  std::vector<float> logits(200);
  std::vector<uint64_t> bits(3);  // fewer than the logits, as when a model pads its vocabulary
  std::vector<float> kept_logits;
  std::vector<TokenId> kept;
  for (TokenId id = 0; id < std::ssize(logits); ++id) {
    logits[id] = static_cast<float>(4 * random.next());
    const bool set = id < 192 && random.next() < (dense ? 0.9 : 0.01);
    if (set) bits[id / 64] |= uint64_t{1} << id % 64;
    if (id == kEnd ? !may_end : !set) continue;
    kept.push_back(id);
    kept_logits.push_back(logits[id]);
  }
  const TokenMask mask{bits, {&kEnd, 1}, may_end};
  for (const SamplingRules& rules :
       std::vector<SamplingRules>{{}, {.temperature = 0}, {.top_k = 1}, {.top_p = 0.6F}, {.min_p = 0.3F}}) {
    RandomStream same = random;
    const std::optional<TokenId> drawn = Sampler(logits.size()).sample(logits, rules, {}, 0, random, mask);
    RC_ASSERT(drawn.has_value() == !kept.empty());
    if (drawn)
      RC_ASSERT(*drawn == kept[Sampler(kept.size()).sample(kept_logits, rules, {}, 0, same).value()]);
  }
}

TEST(Sampler, ABiasIsAddedToALogit) {
  expect_distribution({0.5F, 0.25F, 0.25F}, {.logit_bias = {{0, -100}, {2, std::log(3.0F)}}}, {0, 1, 3});
}

TEST(Sampler, DrawsFromTheFilteredDistribution) {
  const std::vector<float> p = {0.1F, 0.4F, 0.05F, 0.3F, 0.15F};
  expect_distribution(p, {}, {0.1, 0.4, 0.05, 0.3, 0.15});
  expect_distribution(p, {.temperature = 0.5F}, {0.01, 0.16, 0.0025, 0.09, 0.0225});
  expect_distribution(p, {.temperature = 1e-30F}, {0, 1, 0, 0, 0});
  expect_distribution(p, {.temperature = 1e38F}, {1, 1, 1, 1, 1});
  expect_distribution(p, {.top_k = 2}, {0, 0.4, 0, 0.3, 0});
  expect_distribution(p, {.top_k = 99}, {0.1, 0.4, 0.05, 0.3, 0.15});
  expect_distribution(p, {.top_p = 0.75F}, {0, 0.4, 0, 0.3, 0.15});
  expect_distribution(p, {.top_p = 1e-9F}, {0, 1, 0, 0, 0});
  expect_distribution(p, {.min_p = 0.3F}, {0, 0.4, 0, 0.3, 0.15});
  expect_distribution(p, {.min_p = 1}, {0, 1, 0, 0, 0});
  expect_distribution(p, {.top_k = 3, .top_p = 0.75F}, {0, 0.4, 0, 0.3, 0});  // of what top-k kept
}

TEST(Sampler, ANucleusMayBeLarge) {
  std::vector<double> weights(200);
  std::fill_n(weights.begin(), 150, 1);
  expect_distribution(std::vector<float>(200, 0.005F), {.top_p = 0.749F}, weights);
}

TEST(Sampler, PenaltiesAreOpenAIsAndTransformers) {
  const auto greedy = [](const std::vector<float>& logits, SamplingRules rules,
                         const std::vector<TokenId>& history, size_t prompt) {
    rules.temperature = 0;
    RandomStream random(1);
    return Sampler(logits.size()).sample(logits, rules, history, prompt, random).value();
  };
  EXPECT_EQ(greedy({1, 3, 3}, {}, {}, 0), 1);
  EXPECT_EQ(greedy({3, 2}, {.repetition_penalty = 1.6F}, {0}, 1), 1);
  EXPECT_EQ(greedy({3, 2}, {.repetition_penalty = 1.4F}, {0, 0, 0}, 1), 0);  // once, however often
  EXPECT_EQ(greedy({-2, -3}, {.repetition_penalty = 1.6F}, {0}, 1), 1);
  EXPECT_EQ(greedy({3, 2}, {.presence_penalty = 2}, {0}, 1), 0);  // not for the prompt
  EXPECT_EQ(greedy({3, 2}, {.presence_penalty = 2}, {1, 0}, 1), 1);
  EXPECT_EQ(greedy({3, 2}, {.presence_penalty = 0.6F}, {1, 0, 0}, 1), 0);
  EXPECT_EQ(greedy({3, 2}, {.frequency_penalty = 0.6F}, {1, 0, 0}, 1), 1);
}

TEST(Sampler, LogprobsAreNormalisedAndRanked) {
  const std::vector<float> logits = {std::log(0.2F) + 500, std::log(0.5F) + 500, std::log(0.3F) + 500};
  std::vector<TokenLogprob> out(3);
  Sampler(3).logprobs(logits, 0, out);
  const std::vector<double> expected = {0.2, 0.5, 0.3};
  for (TokenId i = 0; i < 3; ++i) {
    EXPECT_EQ(out[i].token_id, i);
    EXPECT_NEAR(out[i].logprob, std::log(expected[i]), 1e-4);
  }
}

TEST(Sampler, FindsANonFiniteLogitAnywhere) {
  for (const float bad : {NAN, INFINITY, -INFINITY}) {
    for (size_t at = 0; at < 37; ++at) {
      std::vector<float> logits(37, -3e38F);
      ASSERT_TRUE(all_finite(logits));
      logits[at] = bad;
      ASSERT_FALSE(all_finite(logits));
    }
  }
}

TEST(SamplingRules, TheRequestOverridesTheModelsAdvice) {
  const SamplingRules rules =
      sampling_rules({.top_k = -1, .top_p = 0.5F}, {.temperature = 0.6F, .top_k = 20, .top_p = 0.95F});
  EXPECT_EQ(std::tuple(rules.temperature, rules.top_k, rules.top_p, rules.min_p),
            std::tuple(0.6F, 0, 0.5F, 0));
}

TEST(SamplingRules, TheTailIsCutOnlyIfNoOneSaysAnything) {
  EXPECT_GT(sampling_rules({}, {}).min_p, 0);
  EXPECT_EQ(sampling_rules({.temperature = 1}, {}).min_p, 0);
  EXPECT_EQ(sampling_rules({}, {.top_k = 20}).temperature, 1);
}

TEST(SamplingRules, NamesAValueOutOfRange) {
  const std::vector<std::pair<SamplingParams, std::string>> cases = {
      {{.temperature = -1}, "temperature"},
      {{.temperature = NAN}, "temperature"},
      {{.temperature = INFINITY}, "temperature"},
      {{.top_k = -2}, "top_k"},
      {{.top_p = 0}, "top_p"},
      {{.top_p = 1.5F}, "top_p"},
      {{.min_p = 2}, "min_p"},
      {{.repetition_penalty = 0}, "repetition_penalty"},
      {{.presence_penalty = NAN}, "presence_penalty"},
      {{.frequency_penalty = 1e9F}, "frequency_penalty"},
      {{.logprobs = 21}, "logprobs"}};
  for (const auto& bad : cases) {
    EXPECT_THAT(refusal(ErrorKind::kInvalidArgument, [&] { sampling_rules(bad.first, {}); }),
                HasSubstr(bad.second));
  }
}

RC_GTEST_PROP(StopStrings, TheResultDoesNotDependOnThePieces, ()) {
  const auto word = rc::gen::container<std::string>(rc::gen::element('a', 'b', 'c'));
  const auto stops =
      *rc::gen::container<std::vector<std::string>>(3, rc::gen::resize(6, rc::gen::nonEmpty(word)));
  const auto pieces = *rc::gen::container<std::vector<std::string>>(8, rc::gen::resize(4, word));
  const std::string whole = std::accumulate(pieces.begin(), pieces.end(), std::string());

  std::pair first(SIZE_MAX, whole.size());  // the end and the start of the first match
  for (const std::string& stop : stops) {
    if (const size_t at = whole.find(stop); at != std::string::npos)
      first = std::min(first, {at + stop.size(), at});
  }
  StopStrings matcher(stops, 4);
  std::string joined;
  for (size_t i = 0; i < pieces.size() && !matcher.stopped(); ++i)
    joined += matcher.push(pieces[i], i + 1 == pieces.size());
  RC_ASSERT(joined == whole.substr(0, first.second));
  RC_ASSERT(matcher.stopped() == (first.first != SIZE_MAX));
}

}  // namespace
}  // namespace triga::test
