#include "engine/engine_thread.h"

#include <future>
#include <stdexcept>
#include <thread>

#include "engine/tiny_model.h"
#include "support/refusal.h"

namespace triga::test {
namespace {

struct Heard {
  std::vector<TokenId> tokens;
  FinishReason reason = FinishReason::kError;

  bool operator==(const Heard&) const = default;
};

class Threaded : public ::testing::Test {
 protected:
  PlannedRequest plan(unsigned seed, size_t max_tokens) const {
    return engine->planner().plan(TinyModel::random_prompt(20 + seed, seed % 3),
                                  {.seed = seed, .max_tokens = max_tokens, .ignore_eos = true});
  }

  // A second last delta would throw, and so would waiting for one that never came.
  std::future<Heard> submit(PlannedRequest request, const std::function<void()>& on_token = {},
                            EngineThread::Ticket* ticket = nullptr) {
    const auto promise = std::make_shared<std::promise<Heard>>();
    std::future<Heard> future = promise->get_future();
    const auto given =
        engine->submit(std::move(request), [=, heard = Heard()](const CompletionDelta& delta) mutable {
          if (delta.token_id) heard.tokens.push_back(*delta.token_id);
          if (delta.token_id && on_token) on_token();
          if (!delta.finish_reason) return;
          heard.reason = *delta.finish_reason;
          promise->set_value(heard);
        });
    if (ticket != nullptr) *ticket = given;
    return future;
  }

  const TinyModel model;
  std::optional<EngineThread> engine{EngineArgs{model.options()}};
};

TEST_F(Threaded, ManyThreadsGetWhatEachWouldAlone) {
  std::vector<Heard> together(24);
  {
    std::vector<std::jthread> threads;
    threads.reserve(together.size());
    for (unsigned i = 0; i < together.size(); ++i)
      threads.emplace_back([&, i] { together[i] = submit(plan(i, 30)).get(); });
  }
  for (unsigned i = 0; i < together.size(); ++i) EXPECT_EQ(submit(plan(i, 30)).get(), together[i]);
  const EngineStats stats = engine->stats();
  EXPECT_EQ(std::tuple(stats.running, stats.waiting, stats.free_kv_blocks),
            std::tuple(0, 0, stats.kv_blocks));
  EXPECT_EQ(stats.decode_tokens, 2 * 24 * 29);
  EXPECT_GT(stats.cached_kv_blocks, 0);
}

TEST_F(Threaded, ACancelledRequestEndsBeforeItsNextToken) {
  std::promise<void> has_ticket;
  EngineThread::Ticket ticket = 0;
  const auto cancel = [&, ready = has_ticket.get_future().share()] {
    ready.wait();
    engine->cancel(ticket);
  };
  std::future<Heard> answer = submit(plan(1, 100), cancel, &ticket);
  has_ticket.set_value();
  const Heard heard = answer.get();
  EXPECT_EQ(std::tuple(heard.tokens.size(), heard.reason), std::tuple(1, FinishReason::kAbort));
  engine->cancel(ticket);
  EXPECT_EQ(engine->stats().free_kv_blocks, engine->stats().kv_blocks);
}

TEST_F(Threaded, AListenerThatThrowsLosesOnlyItsOwnRequest) {
  std::future<Heard> lost = submit(plan(1, 100), [] { throw std::runtime_error("full"); });
  EXPECT_EQ(submit(plan(2, 10)).get().tokens.size(), 10);
  EXPECT_THROW(lost.get(), std::future_error);
  EXPECT_EQ(engine->stats().running, 0);
}

TEST_F(Threaded, EveryRequestHearsOfTheEnginesEnd) {
  std::vector<std::future<Heard>> answers(200);
  for (auto& answer : answers) answer = submit(plan(1, 200));
  engine.reset();
  for (auto& answer : answers) {
    const Heard heard = answer.get();
    EXPECT_EQ(heard.reason, heard.tokens.size() == 200 ? FinishReason::kLength : FinishReason::kAbort);
  }
}

TEST_F(Threaded, PlanningRefusesAllThatTheEngineWould) {
  const auto refused = [&](ErrorKind kind, size_t tokens, const SamplingParams& params) {
    return refusal(kind, [&] { engine->planner().plan(std::vector<TokenId>(tokens, 5), params); });
  };
  EXPECT_THAT(refused(ErrorKind::kContextOverflow, 257, {}),
              HasSubstr("257 tokens, and the context holds 256"));
  refused(ErrorKind::kContextOverflow, 256, {});
  refused(ErrorKind::kInvalidArgument, 0, {});
  refused(ErrorKind::kInvalidArgument, 1, {.top_p = 7});
  refused(ErrorKind::kInvalidArgument, 1, {.stop = {""}});
  EXPECT_THAT(refused(ErrorKind::kInvalidArgument, 1, {.logit_bias = {{267, 1}}}), HasSubstr("267"));
  EXPECT_THAT(refused(ErrorKind::kInvalidArgument, 1, {.logit_bias = {{1, 101}}}), HasSubstr("logit_bias"));
  EXPECT_THAT(refused(ErrorKind::kInvalidArgument, 1, {.json_schema = "{"}), HasSubstr("json_schema"));
  EXPECT_THAT(refusal(ErrorKind::kUnsupported, [&] { engine->planner().plan_embedding(PlainText{"a"}); }),
              HasSubstr("pooling"));
}

}  // namespace
}  // namespace triga::test
