// The loop on token ids, behind EngineCore: schedule, run, and make of each request's rows what it asked for.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <unordered_map>
#include <variant>
#include <vector>

#include "base/stopwatch.h"
#include "engine/media_feeder.h"
#include "engine/pooler.h"
#include "engine/ran_on.h"
#include "engine/sampler.h"
#include "engine/step_runner.h"
#include "engine/step_scheduler.h"
#include "text/grammar/grammar.h"

namespace triga {

// What limits an answer's tokens.
struct Constraints {
  std::shared_ptr<const grammar::Grammar> grammar;
  // Changes the logits before each token is drawn. It forbids one with -infinity, and leaves at least one.
  std::function<void(std::span<const TokenId> generated, std::span<float> logits)> logits_rule;
};

class TokenEngine {
 public:
  explicit TokenEngine(const EngineArgs& args);

  // A request that is refused changes nothing. Of `params`, those that need text are not read. Times are
  // counted from the start of `age`.
  RequestId add_generation(TokenPrompt prompt, const SamplingParams& params, Constraints constraints = {},
                           Stopwatch age = {});
  RequestId add_scoring(TokenPrompt prompt);
  RequestId add_embedding(TokenPrompt prompt, Stopwatch age = {});
  void remove(RequestId id);

  // A failure ends the requests that it concerns with kError, and no others.
  std::span<const CompletionDelta> step();

  size_t unfinished_requests() const { return requests_.size(); }
  const StepProfile& last_step_profile() const { return profile_; }
  const EngineArgs& args() const { return args_; }
  const StepScheduler& scheduler() const { return scheduler_; }
  const StepRunner& runner() const { return *runner_; }

 private:
  struct Generating {
    SamplingRules rules;
    RandomStream random;
    std::optional<grammar::Matcher> matcher;
    decltype(Constraints::logits_rule) logits_rule;
    std::vector<TokenId> stop_tokens;
    size_t logprobs = 0;  // entries for each token
    size_t max_tokens = 0;

    bool needs_logits() const { return rules.changes_logits() || matcher || logits_rule || logprobs != 0; }
  };
  struct Scoring {};
  using Task = std::variant<Generating, Scoring, Pooler>;

  struct Request {
    Task task;
    Stopwatch age;
    GenerationProfile profile;
    RequestMedia media;
    RanOnTally ran_on;
    bool started = false;
  };

  // What a delta views.
  struct Slot {
    std::vector<TokenLogprob> logprobs;
    std::vector<float> embedding;
    std::string error;
    RanOn ran_on;
  };

  RequestId keep(Task task, size_t prompt_tokens, std::vector<PromptPiece> pieces, Stopwatch age);
  void encode_media(std::span<const ScheduledSequence> scheduled);
  void count(const ScheduledSequence& sequence, Request& request);
  void ask_for_draws(std::span<const ScheduledSequence> sequences);
  // drawn: the device's token, if it drew one in place of giving the rows.
  void update(const ScheduledSequence& sequence, std::span<const float> rows, std::optional<TokenId> drawn);
  void sample(Request& request, std::span<const TokenId> history, std::span<const float> logits,
              CompletionDelta& delta);
  static void add_token(Request& request, CompletionDelta& delta);
  void end_with_error(RequestId id, const std::exception& failure);

  const EngineArgs args_;
  StepScheduler scheduler_;
  const std::unique_ptr<StepRunner> runner_;
  MediaFeeder feeder_;
  Sampler sampler_;
  std::vector<float> ruled_logits_;
  std::vector<ScheduledSequence> sequences_;  // of the step, less any whose media could not be encoded
  std::vector<SequenceMedia> media_;          // for each of them
  std::unordered_map<RequestId, Request> requests_;
  RequestId next_id_ = 0;
  std::vector<Draw> draws_;  // for each row of the step's result
  std::vector<CompletionDelta> deltas_;
  std::vector<Slot> slots_;  // for each of deltas_
  StepProfile profile_;
};

}  // namespace triga
