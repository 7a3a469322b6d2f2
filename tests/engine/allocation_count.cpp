// Counts every call to glibc's allocator, from any thread, while steps run.
#include <atomic>
#include <cstddef>

#include <gtest/gtest.h>

#include "engine/idle_npu.h"
#include "engine/qairt/bundle_model.h"
#include "engine/sketched_bundle.h"
#include "engine/tiny_model.h"
#include "engine/tiny_policy.h"
#include "triga/engine_core.h"
#include "triga/llm_engine.h"

namespace {

std::atomic<size_t> allocations = 0;

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved ones
#pragma GCC visibility push(default)
extern "C" {
void* __libc_malloc(size_t size);
void* __libc_calloc(size_t count, size_t size);
void* __libc_realloc(void* memory, size_t size);
void* __libc_memalign(size_t alignment, size_t size);

void* malloc(size_t size) noexcept { return ++allocations, __libc_malloc(size); }
void* calloc(size_t count, size_t size) noexcept { return ++allocations, __libc_calloc(count, size); }
void* realloc(void* memory, size_t size) noexcept { return ++allocations, __libc_realloc(memory, size); }
void* aligned_alloc(size_t alignment, size_t size) noexcept {
  return ++allocations, __libc_memalign(alignment, size);
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

namespace triga::test {
namespace {

TEST(Allocation, ADecodeStepMakesNone) {
  using Layers = TinyModel::Layers;
  for (const TinyModel::Options& kind : std::vector<TinyModel::Options>{{Layers::kFull, DType::kQ4_0},
                                                                        {Layers::kFull, DType::kBF16},
                                                                        {Layers::kOneWindow},
                                                                        {Layers::kOneState}}) {
    const TinyModel model(kind);
    LLMOptions options = model.options();
    options.block_size_tokens = 4;
    options.kv_num_blocks = 40;  // too few for all three, so that some steps preempt
    const size_t at_start = allocations;
    LLMEngine engine({options});
    ASSERT_GT(allocations, at_start) << "the counter is not in place";

    const SamplingParams plain{.temperature = 0, .max_tokens = 100, .ignore_eos = true};
    SamplingParams nucleus = plain;
    nucleus.temperature = 0.8F;
    nucleus.top_p = 0.9F;
    nucleus.min_p = 0.01F;
    nucleus.stop = {"a stop string too long to be held in a std::string's own bytes", "\n\n\n"};
    SamplingParams penalized = nucleus;
    penalized.top_k = 40;
    penalized.repetition_penalty = 1.2F;
    penalized.frequency_penalty = 0.1F;
    penalized.logprobs = 5;
    penalized.logit_bias = {{5, 1.0F}};
    engine.add_request(Prompt::chat({{"user", "ab"}}), plain);
    engine.add_request(TinyModel::random_prompt(9, 1), nucleus);
    engine.add_request(TinyModel::random_prompt(9, 2), penalized);
    size_t decoded = engine.step().size();

    const size_t before = allocations;
    size_t preemptions = 0;
    while (engine.has_unfinished_requests()) {
      decoded += engine.step().size();
      preemptions += engine.last_step_profile().preemptions;
    }
    EXPECT_EQ(allocations - before, 0);
    EXPECT_EQ(decoded, 3 * 100);
    EXPECT_GT(preemptions, 0);
  }
}

TEST(Allocation, ABundlesStepMakesNoneEvenAsItsContextStepsUp) {
  const auto model =
      std::make_shared<qairt::BundleModel>(sketch_bundle({}), std::make_unique<IdleNpu>(), LLMOptions());
  EngineCore engine({.model = model, .skip_tokenizer_init = true});
  engine.add_request(std::vector<TokenId>(5, 1), {.temperature = 0.8F, .top_k = 40});
  size_t decoded = engine.step().size();

  const size_t before = allocations;
  while (engine.has_unfinished_requests()) decoded += engine.step().size();
  EXPECT_EQ(allocations - before, 0);
  EXPECT_EQ(decoded, 48 - 5);
}

TEST(Allocation, APredictionAfterTheFirstMakesNone) {
  for (const std::string family : {"smolvla", "pi0"}) {
    const TinyPolicy files(family);
    PolicyOptions options = files.options();
    options.queue_size = 3;
    Policy policy(options);
    const Scene first(policy.info(), 1);
    Scene other(policy.info(), 2);
    std::swap(other.views[0].width, other.views[0].height);
    Observation unseeded = other.observation();
    unseeded.seed.reset();
    ActionChunk chunk = policy.predict(first.observation());

    size_t before = allocations;
    policy.predict(unseeded, chunk);
    policy.predict(first.observation(), chunk);
    EXPECT_EQ(allocations - before, 0) << family;

    policy.submit(first.observation());
    ASSERT_TRUE(policy.next(chunk));
    before = allocations;
    for (int i = 0; i < 3; ++i) policy.submit(unseeded);
    while (policy.next(chunk)) {
    }
    EXPECT_EQ(allocations - before, 0) << family;
    EXPECT_EQ(chunk.observation, 4);
  }
}

}  // namespace
}  // namespace triga::test
