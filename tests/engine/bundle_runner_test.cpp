#include <numeric>

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "engine/counting_npu.h"
#include "engine/qairt/bundle_model.h"
#include "engine/step_runner.h"
#include "engine/token_engine.h"
#include "support/refusal.h"
#include "support/temp_folder.h"
#include "triga/model_runner.h"

namespace triga::test {
namespace {

using qairt::Element;
using qairt::Quantization;

std::vector<TokenId> rising_ids(size_t count, TokenId first = 0) {
  std::vector<TokenId> ids(count);
  for (size_t i = 0; i < count; ++i) ids[i] = (first + static_cast<TokenId>(i) * 3) % 50;
  return ids;
}

struct CountedBundle {
  explicit CountedBundle(BundleSketch shape = {}, const LLMOptions& options = {}) : sketch(std::move(shape)) {
    qairt::Bundle bundle = sketch_bundle(sketch);
    if (sketch.deep_rows != 0) {
      std::vector<float> table((sketch.vocabulary + 1) * sketch.hidden);
      for (size_t id = 0; id < sketch.vocabulary; ++id)
        table[(id + 1) * sketch.hidden] = static_cast<float>(id);
      bundle.embeddings = {
          folder.write("table", {reinterpret_cast<const char*>(table.data()), table.size() * sizeof(float)}),
          sketch.hidden * sizeof(float)};
    }
    auto counting = std::make_unique<CountingNpu>(sketch);
    npu = counting.get();
    args = EngineArgs{.options = options,
                      .model = std::make_shared<qairt::BundleModel>(std::move(bundle), std::move(counting),
                                                                    options),
                      .skip_tokenizer_init = true}
               .completed();
  }

  std::vector<float> logits_after(std::span<const TokenId> ids) const {
    std::vector<CountedToken> tokens;
    for (const TokenId id : ids) tokens.push_back({id, static_cast<int>(tokens.size())});
    return counted_logits(sketch, tokens);
  }

  std::vector<TokenId> expected_answer(std::vector<TokenId> ids, size_t count) const {
    for (size_t i = 0; i < count; ++i) {
      const std::vector<float> logits = logits_after(ids);
      ids.push_back(static_cast<TokenId>(std::ranges::max_element(logits) - logits.begin()));
    }
    return {ids.end() - static_cast<ptrdiff_t>(count), ids.end()};
  }

  TempFolder folder;
  BundleSketch sketch;
  CountingNpu* npu;
  EngineArgs args;
};

struct CountedAnswer {
  std::vector<TokenId> ids;
  size_t cached = 0;
  std::string error;
  RanOn ran_on;
};

std::map<RequestId, CountedAnswer> finish_all(TokenEngine& engine) {
  std::map<RequestId, CountedAnswer> answers;
  while (engine.unfinished_requests() != 0) {
    for (const CompletionDelta& delta : engine.step()) {
      CountedAnswer& answer = answers[delta.request_id];
      if (delta.token_id) answer.ids.push_back(*delta.token_id);
      if (delta.ran_on != nullptr) answer.ran_on = *delta.ran_on;
      answer.cached = delta.profile.cached_tokens;
      answer.error = delta.error;
    }
  }
  return answers;
}

RequestId ask_greedily(TokenEngine& engine, std::vector<TokenId> prompt, size_t count) {
  SamplingParams params;
  params.temperature = 0;
  params.max_tokens = count;
  return engine.add_generation(std::move(prompt), params);
}

CountedAnswer answer_greedily(TokenEngine& engine, std::vector<TokenId> prompt, size_t count) {
  const RequestId id = ask_greedily(engine, std::move(prompt), count);
  return finish_all(engine).at(id);
}

TEST(BundleRunner, TakesChunksThenTokensAndStepsUpTheContext) {
  CountedBundle model;
  TokenEngine engine(model.args);
  const CountedAnswer answer = answer_greedily(engine, rising_ids(20), 6);
  EXPECT_EQ(answer.ids, model.expected_answer(rising_ids(20), 6));
  EXPECT_EQ(answer.ran_on, (RanOn{{"COUNTING", 1}}));

  std::vector<CountingNpu::Run> expected;
  const auto runs = [&](size_t times, size_t shards, qairt::GraphSize size) {
    for (size_t i = 0; i < times * shards; ++i) expected.push_back({i % shards, size});
  };
  runs(2, 2, {8, 24});  // without the head
  runs(1, 3, {8, 24});
  runs(4, 3, {1, 24});
  runs(1, 3, {1, 48});
  EXPECT_EQ(model.npu->runs, expected);
}

TEST(BundleRunner, ScoresEveryTokenToTheEndOfTheContext) {
  for (const size_t step_tokens : {0, 5, 48}) {
    CountedBundle model({}, {.scheduler_config = {step_tokens}});
    TokenEngine engine(model.args);
    const std::vector<TokenId> ids = rising_ids(48);
    engine.add_scoring(ids);
    std::vector<float> logits;
    while (engine.unfinished_requests() != 0) {
      for (const CompletionDelta& delta : engine.step())
        logits.insert(logits.end(), delta.prompt_logits.begin(), delta.prompt_logits.end());
    }
    std::vector<float> expected;
    for (size_t size = 1; size <= ids.size(); ++size)
      std::ranges::copy(model.logits_after(std::span(ids).first(size)), std::back_inserter(expected));
    EXPECT_EQ(logits, expected) << step_tokens;
  }
}

TEST(BundleRunner, RequestsQueue) {
  CountedBundle model({}, {.max_num_seqs = 8});
  EXPECT_EQ(model.args.options.max_num_seqs, 1);
  TokenEngine engine(model.args);
  for (const TokenId first : {1, 2, 1}) ask_greedily(engine, rising_ids(11, first), 4);
  const auto answers = finish_all(engine);
  for (const auto& [id, answer] : answers) {
    EXPECT_EQ(answer.ids, model.expected_answer(rising_ids(11, id == 1 ? 2 : 1), 4));
    EXPECT_EQ(answer.cached, 0) << "the second has written over the first";
  }
  EXPECT_EQ(answers.size(), 3);
}

// Each prompt keeps some of the sequence before it, as a chat's next turn does.
RC_GTEST_PROP(BundleRunner, ReusesJustWhatTheLastSequenceShares, ()) {
  BundleSketch sketch;
  sketch.sizes = *rc::gen::element(sketch.sizes, std::vector<qairt::GraphSize>{{8, 32}},
                                   std::vector<qairt::GraphSize>{{1, 16}, {1, 33}, {4, 33}, {16, 17}});
  sketch.layers = *rc::gen::element(std::vector<size_t>{1}, std::vector<size_t>{0, 1, 1});
  const auto encodings = rc::gen::element(
      sketch.cached, qairt::Encoding{Element::kUint16, Quantization{0.5F, 1000}},
      qairt::Encoding{Element::kFloat32}, qairt::Encoding{Element::kInt8, Quantization{1, -3}});
  sketch.cached = *encodings;
  sketch.fresh = *encodings;
  CountedBundle model(sketch, {.scheduler_config = {*rc::gen::element<size_t>(0, 3, 20)}});
  const size_t context = model.args.options.max_model_len;
  TokenEngine engine(model.args);

  std::vector<TokenId> held;
  for (int turn = 0; turn < 4; ++turn) {
    std::vector<TokenId> prompt = held;
    prompt.resize(std::min(held.size(), *rc::gen::inRange<size_t>(0, context)));
    const auto more = rising_ids(*rc::gen::inRange<size_t>(1, 20), *rc::gen::inRange(0, 3));
    prompt.insert(prompt.end(), more.begin(), more.end());
    prompt.resize(std::min(prompt.size(), context - 1));
    const size_t count = std::min(context - prompt.size(), *rc::gen::inRange<size_t>(1, 8));

    const CountedAnswer answer = answer_greedily(engine, prompt, count);
    RC_ASSERT(answer.ids == model.expected_answer(prompt, count));
    const size_t shared = std::ranges::mismatch(prompt, held).in1 - prompt.begin();
    RC_ASSERT(answer.cached == std::min(shared, prompt.size() - 1));
    held = prompt;
    held.insert(held.end(), answer.ids.begin(), answer.ids.end() - 1);
  }
  RC_ASSERT(model.npu->stale_entries == size_t{0});
}

TEST(BundleRunner, GoesOnAfterAFailureAndAfterAnAbort) {
  CountedBundle model;
  TokenEngine engine(model.args);
  model.npu->failing_run = 3;
  EXPECT_EQ(answer_greedily(engine, rising_ids(20), 2).error, "the NPU was reset");

  const RequestId aborted = ask_greedily(engine, rising_ids(20), 2);
  engine.step();
  engine.remove(aborted);
  const CountedAnswer answer = answer_greedily(engine, rising_ids(20), 2);
  EXPECT_EQ(answer.ids, model.expected_answer(rising_ids(20), 2));
  EXPECT_EQ(answer.cached, 8);
}

TEST(BundleRunner, KeepsNothingWithThePrefixCacheOff) {
  CountedBundle model({}, {.prefix_cache_blocks = 0});
  TokenEngine engine(model.args);
  for (int turn = 0; turn < 2; ++turn) {
    const CountedAnswer answer = answer_greedily(engine, rising_ids(20), 2);
    EXPECT_EQ(answer.ids, model.expected_answer(rising_ids(20), 2));
    EXPECT_EQ(answer.cached, 0);
  }
}

TEST(BundleRunner, FeedsAnImageAsNoMoreDeepRowsThanTheGraphTakes) {
  const CountedBundle model({.deep_rows = 3}, {.scheduler_config = {16}});
  const size_t hidden = model.sketch.hidden;
  std::vector<TokenId> ids = rising_ids(15);
  std::vector<float> rows(6 * 2 * hidden);
  std::vector<CountedToken> tokens;
  tokens.reserve(ids.size());
  for (int slot = 0; slot < 15; ++slot)
    tokens.push_back({ids[slot], slot < 11 ? std::min(slot, 5) : slot - 3});
  for (size_t row = 0; row < 6; ++row) {
    ids[5 + row] = -1;
    rows[row * 2 * hidden] = static_cast<float>(100 + row);
    rows[row * 2 * hidden + hidden] = static_cast<float>(10 * row);
    tokens[5 + row].id = static_cast<int>(100 + 11 * row);
  }

  const ScheduledSequence sequence{.tokens = ids, .outputs = 1};
  const SequenceMedia media{.piece = {5, 11}, .grid_width = 3, .rows = rows.data(), .rows_from = 5};
  const auto runner = model.args.model->make_runner(model.args);
  EXPECT_THAT(runner->run({&sequence, 1}, {}, {&media, 1}),
              testing::ElementsAreArray(counted_logits(model.sketch, tokens)));
}

TEST(BundleRunner, RefusesStepsThatItsCacheCannotServe) {
  const CountedBundle model;
  ModelRunner runner(model.args);
  const auto refused = [&](ErrorKind kind, std::vector<ScheduledSequence> step) {
    return refusal(kind, [&] { runner.run(step); });
  };
  const std::vector<TokenId> ids = rising_ids(49);
  const ScheduledSequence first{.tokens = std::span(ids).first(4), .outputs = 1};
  EXPECT_THAT(runner.run({&first, 1}), testing::ElementsAreArray(model.logits_after(first.tokens)));

  EXPECT_THAT(refused(ErrorKind::kInvalidArgument, {first, first}), HasSubstr("one sequence"));
  EXPECT_THAT(refused(ErrorKind::kInvalidArgument, {{.tokens = std::span(ids).first(6), .cached = 5}}),
              HasSubstr("ran last"));
  EXPECT_THAT(refused(ErrorKind::kInvalidArgument, {{.tokens = std::span(ids).subspan(1, 4), .cached = 3}}),
              HasSubstr("ran last"));
  EXPECT_THAT(refused(ErrorKind::kContextOverflow, {{.tokens = ids, .cached = 48}}), HasSubstr("holds 48"));
  EXPECT_THAT(
      refusal(ErrorKind::kInvalidArgument, [] { const CountedBundle longer({}, {.max_model_len = 49}); }),
      HasSubstr("compiled for at most 48"));
}

}  // namespace
}  // namespace triga::test
