#include "diagnose/profile.h"

#include <algorithm>

#include "engine/tiny_model.h"
#include "support/refusal.h"

namespace triga::test {
namespace {

Profile profile_on_reference(const TinyModel& model, const BenchPlan& plan, size_t step_tokens = 0) {
  LLMOptions options = model.options();
  options.parallel_config.device = "reference";
  options.scheduler_config.max_num_batched_tokens = step_tokens;
  const EngineArgs args{.options = sized_for_profile(plan, options), .skip_tokenizer_init = true};
  return run_profile(args.completed(), plan, /*keep_timeline=*/false);
}

TEST(Profile, EverySequenceDecodesInEveryStepHoweverThePromptsWereChunked) {
  const TinyModel model;
  for (const size_t depth : {0, 1, 7}) {
    for (const size_t step_tokens : {1, 4, 64}) {
      const Profile profile = profile_on_reference(
          model, {.prompt_tokens = 2, .decode_tokens = 2, .depth = depth, .sequences = 3}, step_tokens);
      const PhaseProfile& prefill = profile.phases.at(0);
      const PhaseProfile& decode = profile.phases.at(1);
      EXPECT_EQ(prefill.tokens, 6);
      EXPECT_EQ(prefill.sample_time.has_value(), depth == 0);
      EXPECT_EQ(decode.tokens, 6);
      EXPECT_EQ(decode.batches, 2);
      EXPECT_TRUE(
          std::ranges::all_of(decode.steps, [](const StepCost& step) { return step.cost.calls == 2; }));
      EXPECT_TRUE(decode.timeline.steps.empty());
      EXPECT_FALSE(profile.limits);
    }
  }
}

TEST(Profile, StopsAtLogitsThatAreNotFinite) {
  const TinyModel model({.dtype = DType::kF32, .poisoned = TinyModel::kFirstByte});
  const BenchPlan plan{.prompt_tokens = 100, .decode_tokens = 0, .sequences = 16};  // some draw that token
  EXPECT_THAT(refusal(ErrorKind::kInvalidFile, [&] { profile_on_reference(model, plan); }),
              HasSubstr("not finite"));
}

}  // namespace
}  // namespace triga::test
