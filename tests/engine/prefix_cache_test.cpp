#include <algorithm>

#include <gtest/gtest.h>

#include "engine/block_pool.h"
#include "engine/tiny_model.h"
#include "triga/llm.h"

namespace triga::test {
namespace {

using Tokens = std::vector<TokenId>;

// In blocks of two tokens. Returns how many of them were cached.
size_t serve(BlockPool& pool, const Tokens& tokens) {
  BlockTable table;
  pool.reuse_prefix(table, tokens);
  const size_t cached = table.indexed;
  EXPECT_TRUE(pool.grow(table, tokens.size() / 2));
  pool.publish(table, tokens);
  pool.release(table);
  return cached;
}

TEST(BlockPool, ABlockMatchesOnlyAfterItsOwnPrefix) {
  BlockPool pool(9, 2, 9);
  serve(pool, {1, 1, 2, 2, 3, 3});
  EXPECT_EQ(serve(pool, {1, 1, 2, 2, 3, 4}), 2);
  EXPECT_EQ(serve(pool, {2, 2, 3, 3}), 0);
}

TEST(BlockPool, EvictsTheLeastRecentlyUsedFromItsEnd) {
  BlockPool pool(4, 2, 4);
  serve(pool, {1, 1, 2, 2});
  serve(pool, {3, 3, 4, 4});
  EXPECT_EQ(serve(pool, {1, 1, 2, 2}), 2);
  serve(pool, {5, 5});
  EXPECT_EQ(serve(pool, {1, 1, 2, 2}), 2);
  EXPECT_EQ(serve(pool, {3, 3, 4, 4}), 1);
  EXPECT_EQ(pool.free_blocks(), 4);
}

TEST(BlockPool, TouchesNoFreshBlockPastItsLimitOfIdleOnes) {
  BlockPool pool(1000, 2, 5);
  for (TokenId i = 0; i < 100; ++i) serve(pool, {i, 0, 0, 0});
  EXPECT_EQ(pool.touched_blocks(), 6);
  pool.forget_idle_blocks();
  EXPECT_EQ(serve(pool, {99, 0}), 0);
}

class PrefixCache : public ::testing::TestWithParam<const char*> {
 protected:
  LLM load(size_t cache_blocks) const {
    LLMOptions options = model_.options();
    options.block_size_tokens = 8;
    options.kv_dtype = GetParam();
    options.prefix_cache_blocks = cache_blocks;
    return LLM(options);
  }

  static std::vector<float> logprobs(const RequestOutput& output) {
    std::vector<float> all;
    for (const auto& entries : output.outputs[0].logprobs) {
      for (const TokenLogprob& entry : entries) all.push_back(entry.logprob);
    }
    return all;
  }

  const SamplingParams params{.seed = 1, .max_tokens = 20, .ignore_eos = true, .logprobs = 5};

 private:
  const TinyModel model_;
};

TEST_P(PrefixCache, ANextTurnReusesPromptAndAnswerAndChangesNoBit) {
  LLM cached = load(100);
  LLM cold = load(0);
  Tokens history = TinyModel::random_prompt(48, 1);
  const RequestOutput first = cached.generate(history, params);
  EXPECT_EQ(first.profile.cached_tokens, 0);
  const RequestOutput again = cached.generate(history, params);
  EXPECT_EQ(again.profile.cached_tokens, 40);  // the last token has to be run, for its logits
  EXPECT_EQ(logprobs(again), logprobs(first));

  std::ranges::copy(first.outputs[0].token_ids, std::back_inserter(history));
  history.push_back(7);
  const RequestOutput next = cached.generate(history, params);
  EXPECT_EQ(next.profile.cached_tokens, 64);
  cold.generate(history, params);
  const RequestOutput expected = cold.generate(history, params);
  EXPECT_EQ(expected.profile.cached_tokens, 0);
  EXPECT_EQ(logprobs(next), logprobs(expected));
}

TEST_P(PrefixCache, PromptsThatArriveTogetherAreReadOnce) {
  LLM llm = load(100);
  const std::vector<RequestOutput> outputs =
      llm.generate(std::vector<Prompt>(8, TinyModel::random_prompt(50, 1)), params);
  EXPECT_EQ(llm.last_generation_profile().cached_tokens, 7 * 48);
  for (const RequestOutput& output : outputs) EXPECT_EQ(logprobs(output), logprobs(outputs[0]));
}

INSTANTIATE_TEST_SUITE_P(KvDtype, PrefixCache, ::testing::Values("f16", "q8_0"));

}  // namespace
}  // namespace triga::test
