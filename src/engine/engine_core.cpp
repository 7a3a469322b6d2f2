#include "triga/engine_core.h"

#include <algorithm>
#include <random>
#include <unordered_map>
#include <utility>

#include "base/error.h"
#include "base/stopwatch.h"
#include "engine/generation_profile.h"
#include "engine/model.h"
#include "engine/sampler.h"
#include "text/tokenizer/tokenizer.h"
#include "triga/model_runner.h"
#include "triga/scheduler.h"

namespace triga {
namespace {

std::string_view explain_non_finite(const LLMOptions& options) {
  if (options.kv_dtype == "f32") return "the model's logits are not finite. Its weights may be damaged.";
  return "the model's logits are not finite. Its weights may be damaged, or its keys and values may overflow "
         "an "
         "f16 KV cache; if so, use the KV dtype f32.";
}

uint64_t random_seed() {
  std::random_device source;
  return uint64_t{source()} << 32 | source();
}

}  // namespace

class EngineCore::Impl {
 public:
  explicit Impl(EngineArgs completed)
      : args(std::move(completed)),
        scheduler(args),
        runner(args),
        sampler_(runner.vocab_size()),
        end_tokens_(args.model->config().eos_token_ids) {
    if (args.tokenizer)
      std::ranges::copy(args.tokenizer->end_of_sequence_ids(), std::back_inserter(end_tokens_));
    deltas_.reserve(args.options.max_num_seqs);
    logprobs_.resize(args.options.max_num_seqs * (kMaxLogprobs + 1));
  }

  RequestId add_generation(std::vector<TokenId> prompt, const SamplingParams& params) {
    if (!params.stop.empty())
      fail(ErrorKind::kInvalidArgument, "stop strings need an LLMEngine: an EngineCore sees no text");
    args.model->check_token_ids(params.stop_token_ids);
    Request request{.rules = sampling_rules(params, args.model->config().sampling),
                    .random = RandomStream(params.seed ? *params.seed : random_seed()),
                    .stop_tokens = params.stop_token_ids,
                    .logprobs = params.logprobs ? 1 + std::min(*params.logprobs, runner.vocab_size()) : 0,
                    .max_tokens = params.max_tokens != 0 ? params.max_tokens : args.options.max_tokens};
    if (!params.ignore_eos) std::ranges::copy(end_tokens_, std::back_inserter(request.stop_tokens));
    return add(std::move(prompt), std::move(request), /*scoring=*/false);
  }

  RequestId add_scoring(std::vector<TokenId> prompt) { return add(std::move(prompt), {}, /*scoring=*/true); }

  void remove(RequestId id) {
    scheduler.remove(id);
    requests_.erase(id);
  }

  bool has_requests() const { return !requests_.empty(); }

  std::span<const CompletionDelta> step() {
    Stopwatch watch;
    const size_t earlier_preemptions = scheduler.num_preemptions();
    const std::span<const ScheduledSequence> sequences = scheduler.schedule();
    profile = {.sequences = sequences.size(),
               .preemptions = scheduler.num_preemptions() - earlier_preemptions,
               .schedule_time = watch.lap()};

    std::span<const float> logits = runner.run(sequences);
    profile.model_time = watch.lap();

    deltas_.clear();
    for (const ScheduledSequence& sequence : sequences) {
      const size_t size = sequence.outputs * runner.vocab_size();
      update(sequence, logits.first(size));
      logits = logits.subspan(size);
    }
    profile.sample_time = watch.lap();
    return deltas_;
  }

  const EngineArgs args;
  Scheduler scheduler;
  ModelRunner runner;
  StepProfile profile;

 private:
  struct Request {
    SamplingRules rules;
    RandomStream random{0};
    std::vector<TokenId> stop_tokens;
    size_t logprobs = 0;    // entries for each token
    size_t max_tokens = 0;  // 0 when scoring
    Stopwatch age;
    GenerationProfile profile;
  };

  RequestId add(std::vector<TokenId> prompt, Request request, bool scoring) {
    args.model->check_token_ids(prompt);
    request.profile.prompt_tokens = prompt.size();
    if (scoring) {
      scheduler.add_scoring(next_id_, std::move(prompt));
    } else {
      request.max_tokens = scheduler.add(next_id_, std::move(prompt), request.max_tokens);
    }
    requests_.emplace(next_id_, std::move(request));
    return next_id_++;
  }

  void update(const ScheduledSequence& sequence, std::span<const float> logits) {
    Request& request = requests_.at(sequence.request_id);
    const size_t tokens = sequence.tokens.size() - sequence.cached;
    const bool answering = request.profile.generated_tokens != 0;
    (answering && tokens == 1 && sequence.outputs == 1 ? profile.decode_tokens : profile.prefill_tokens) +=
        tokens;
    if (!answering) request.profile.prompt_time += profile.schedule_time + profile.model_time;
    if (logits.empty()) return;

    CompletionDelta delta{.request_id = sequence.request_id};
    if (!all_finite(logits)) {
      delta.finish_reason = FinishReason::kError;
      delta.error = explain_non_finite(args.options);
      delta.error_kind = ErrorKind::kNumeric;
    } else if (request.max_tokens == 0) {
      delta.prompt_logits = logits;
      if (sequence.tokens.size() == request.profile.prompt_tokens)
        delta.finish_reason = FinishReason::kLength;
    } else {
      draw_token(request, sequence.tokens, logits, delta);
    }
    set_speeds(request.profile, request.profile.generated_tokens != 0 ? 1 : 0);
    delta.profile = request.profile;
    deltas_.push_back(delta);

    if (delta.finish_reason) {
      remove(delta.request_id);
    } else if (delta.token_id) {
      scheduler.append(delta.request_id, *delta.token_id);
    }
  }

  void draw_token(Request& request, std::span<const TokenId> history, std::span<const float> logits,
                  CompletionDelta& delta) {
    GenerationProfile& so_far = request.profile;
    const TokenId token =
        sampler_.sample(logits, request.rules, history, so_far.prompt_tokens, request.random);
    delta.token_id = token;
    if (request.logprobs != 0) {
      const auto slots = std::span(logprobs_).subspan(deltas_.size() * (kMaxLogprobs + 1), request.logprobs);
      sampler_.logprobs(logits, token, slots);
      delta.logprobs = slots;
    }

    const double now = request.age.seconds();
    if (++so_far.generated_tokens == 1) so_far.ttft = now;
    so_far.decode_time = now - so_far.ttft;
    if (std::ranges::count(request.stop_tokens, token) != 0) {
      delta.finish_reason = FinishReason::kStop;
    } else if (so_far.generated_tokens == request.max_tokens) {
      delta.finish_reason = FinishReason::kLength;
    }
  }

  Sampler sampler_;
  std::vector<TokenId> end_tokens_;
  std::unordered_map<RequestId, Request> requests_;
  RequestId next_id_ = 0;
  std::vector<CompletionDelta> deltas_;
  std::vector<TokenLogprob> logprobs_;  // [deltas][kMaxLogprobs + 1]
};

EngineCore::EngineCore(const EngineArgs& args) : impl_(std::make_unique<Impl>(args.completed())) {}
EngineCore::~EngineCore() = default;
EngineCore::EngineCore(EngineCore&&) noexcept = default;
EngineCore& EngineCore::operator=(EngineCore&&) noexcept = default;

RequestId EngineCore::add_request(std::vector<TokenId> prompt, const SamplingParams& params) {
  return impl_->add_generation(std::move(prompt), params);
}
RequestId EngineCore::add_scoring_request(std::vector<TokenId> prompt) {
  return impl_->add_scoring(std::move(prompt));
}
void EngineCore::abort_request(RequestId id) { impl_->remove(id); }
std::span<const CompletionDelta> EngineCore::step() { return impl_->step(); }
bool EngineCore::has_unfinished_requests() const { return impl_->has_requests(); }
const StepProfile& EngineCore::last_step_profile() const { return impl_->profile; }
size_t EngineCore::num_free_blocks() const { return impl_->scheduler.num_free_blocks(); }
const LLMOptions& EngineCore::options() const { return impl_->args.options; }
size_t EngineCore::vocab_size() const { return impl_->runner.vocab_size(); }
RanOn EngineCore::ran_on() const { return impl_->runner.ran_on(); }

}  // namespace triga
