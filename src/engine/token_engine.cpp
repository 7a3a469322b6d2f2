#include "engine/token_engine.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "engine/generation_profile.h"
#include "engine/model.h"

namespace triga {
namespace {

[[noreturn]] void fail_as_not_finite(const EngineArgs& args) {
  fail(ErrorKind::kNumeric, "the model's logits are not finite. Its weights may be damaged{}.",
       args.model->runtime() == Runtime::kTriga && args.options.kv_dtype != "f32"
           ? ", or its keys and values may overflow the KV cache; if so, use the KV dtype f32"
           : "");
}

}  // namespace

TokenEngine::TokenEngine(const EngineArgs& args)
    : args_(args.completed()),
      scheduler_(args_),
      runner_(args_.model->make_runner(args_)),
      feeder_(*args_.model, args_.options.block_size_tokens, args_.options.prefix_cache_blocks != size_t{0}),
      sampler_(runner_->vocab_size()),
      slots_(args_.options.max_num_seqs,
             {.logprobs = std::vector<TokenLogprob>(kMaxLogprobs + 1), .ran_on = runner_->ran_on()}) {
  draws_.reserve(args_.workspace->output_rows + args_.workspace->overshoot);
  sequences_.reserve(slots_.size());
  media_.reserve(slots_.size());
  deltas_.reserve(slots_.size());
}

RequestId TokenEngine::add_generation(TokenPrompt prompt, const SamplingParams& params,
                                      Constraints constraints, Stopwatch age) {
  args_.model->check_predicts_tokens();
  feeder_.name_pieces(prompt);
  args_.model->check_token_ids(params);
  Generating task{.rules = sampling_rules(params, args_.model->config().sampling),
                  .random = RandomStream(params.seed ? *params.seed : random_seed()),
                  .logits_rule = std::move(constraints.logits_rule),
                  .stop_tokens = params.stop_token_ids,
                  .logprobs = params.logprobs ? 1 + std::min(*params.logprobs, runner_->vocab_size()) : 0};
  // Nothing can follow the end of a grammar.
  if (!params.ignore_eos || constraints.grammar)
    std::ranges::copy(scheduler_.end_tokens(), std::back_inserter(task.stop_tokens));
  if (constraints.grammar) task.matcher.emplace(std::move(constraints.grammar));
  const size_t size = prompt.ids.size();
  task.max_tokens = scheduler_.add(next_id_, std::move(prompt.ids),
                                   params.max_tokens != 0 ? params.max_tokens : args_.options.max_tokens);
  return keep(std::move(task), size, std::move(prompt.pieces), age);
}

RequestId TokenEngine::add_scoring(TokenPrompt prompt) {
  args_.model->check_predicts_tokens();
  args_.model->check_takes_text();
  feeder_.name_pieces(prompt);
  const size_t size = prompt.ids.size();
  scheduler_.add_scoring(next_id_, std::move(prompt.ids));
  return keep(Scoring{}, size, std::move(prompt.pieces), {});
}

RequestId TokenEngine::add_embedding(TokenPrompt prompt, Stopwatch age) {
  const size_t size = prompt.ids.size();
  Pooler pooler(args_.model->pooling(), size, runner_->row_size());
  feeder_.name_pieces(prompt);
  scheduler_.add_scoring(next_id_, std::move(prompt.ids), pooler.first_token());
  return keep(std::move(pooler), size, std::move(prompt.pieces), age);
}

RequestId TokenEngine::keep(Task task, size_t prompt_tokens, std::vector<PromptPiece> pieces, Stopwatch age) {
  if (!std::ranges::all_of(pieces, &PromptPiece::keep)) scheduler_.keep_private(next_id_);
  requests_.emplace(next_id_,
                    Request{std::move(task), age, {.prompt_tokens = prompt_tokens}, {std::move(pieces)}});
  return next_id_++;
}

void TokenEngine::remove(RequestId id) {
  scheduler_.remove(id);
  requests_.erase(id);
}

std::span<const CompletionDelta> TokenEngine::step() {
  Stopwatch watch;
  deltas_.clear();
  const size_t earlier_preemptions = scheduler_.num_preemptions();
  const std::span<const ScheduledSequence> scheduled = scheduler_.schedule();
  profile_ = {.sequences = scheduled.size(),
              .preemptions = scheduler_.num_preemptions() - earlier_preemptions,
              .schedule_time = watch.lap()};
  encode_media(scheduled);
  watch.lap();
  const std::span<const ScheduledSequence> sequences = sequences_;
  ask_for_draws(sequences);

  std::span<const float> rows;
  try {
    rows = runner_->run(sequences, draws_, media_);
  } catch (const std::exception& failure) {
    for (const ScheduledSequence& sequence : sequences) end_with_error(sequence.request_id, failure);
    scheduler_.reset_prefix_cache();  // their last blocks and their state are half written
    return deltas_;
  }
  profile_.model_time = watch.lap();

  std::span<const Draw> draws = draws_;
  for (const ScheduledSequence& sequence : sequences) {
    const size_t size = sequence.outputs * runner_->row_size();
    const bool is_drawn = size != 0 && draws[0].wanted;
    try {
      update(sequence, rows.first(size), is_drawn ? std::optional(draws[0].token) : std::nullopt);
    } catch (const std::exception& failure) {
      end_with_error(sequence.request_id, failure);
    }
    rows = rows.subspan(size);
    draws = draws.subspan(sequence.outputs);
  }
  profile_.sample_time = watch.lap();
  return deltas_;
}

void TokenEngine::encode_media(std::span<const ScheduledSequence> scheduled) {
  sequences_.clear();
  media_.clear();
  for (const ScheduledSequence& sequence : scheduled) {
    Request& request = requests_.at(sequence.request_id);
    try {
      const Stopwatch watch;
      const MediaFeeder::Fed fed = feeder_.feed(sequence, request.media);
      sequences_.push_back(sequence);
      media_.push_back(fed.media);
      if (!fed.ran_on) continue;
      const double seconds = watch.seconds();
      profile_.media_time += seconds;
      if (request.profile.generated_tokens == 0) request.profile.media_time += seconds;
      request.ran_on.add(*fed.ran_on);
      runner_->tally(*fed.ran_on);
    } catch (const std::exception& failure) {
      scheduler_.keep_private(sequence.request_id);  // its step counts as done, and never will be
      end_with_error(sequence.request_id, failure);
    }
  }
}

void TokenEngine::ask_for_draws(std::span<const ScheduledSequence> sequences) {
  draws_.clear();
  for (const ScheduledSequence& sequence : sequences) {
    const auto* task = std::get_if<Generating>(&requests_.at(sequence.request_id).task);
    draws_.insert(draws_.end(), sequence.outputs,
                  task != nullptr && !task->needs_logits() ? draw_for(task->rules, task->random) : Draw());
  }
}

void TokenEngine::count(const ScheduledSequence& sequence, Request& request) {
  if (!std::exchange(request.started, true)) request.profile.cached_tokens = sequence.cached;
  if (sequence.tokens.size() > args_.model->memory_slots()) request.ran_on.add(runner_->last_ran_on());
  const size_t tokens = sequence.tokens.size() - sequence.cached;
  const bool answering = request.profile.generated_tokens != 0;
  (answering && tokens == 1 && sequence.outputs == 1 ? profile_.decode_tokens : profile_.prefill_tokens) +=
      tokens;
  if (!answering) request.profile.prompt_time += profile_.schedule_time + profile_.model_time;
}

void TokenEngine::update(const ScheduledSequence& sequence, std::span<const float> rows,
                         std::optional<TokenId> drawn) {
  Request& request = requests_.at(sequence.request_id);
  count(sequence, request);
  if (rows.empty()) return;
  if (drawn ? *drawn == Draw::kNotFinite : !all_finite(rows)) fail_as_not_finite(args_);

  CompletionDelta delta{.request_id = sequence.request_id};
  const bool ends_prompt = sequence.tokens.size() == request.profile.prompt_tokens;
  if (auto* pooler = std::get_if<Pooler>(&request.task)) {
    pooler->add(rows);
    if (!ends_prompt) return;
    delta.embedding = slots_[deltas_.size()].embedding = pooler->embedding();
    delta.finish_reason = FinishReason::kStop;
    request.profile.ttft = request.age.seconds();
  } else if (std::holds_alternative<Scoring>(request.task)) {
    delta.prompt_logits = rows;
    if (ends_prompt) delta.finish_reason = FinishReason::kLength;
  } else if (drawn) {
    if (*drawn < 0 || static_cast<size_t>(*drawn) >= runner_->vocab_size())
      fail(ErrorKind::kDevice, "the device drew the token {}, which is outside the vocabulary", *drawn);
    std::get<Generating>(request.task).random.next();
    delta.token_id = drawn;
  } else {
    sample(request, sequence.tokens, rows, delta);
  }
  if (delta.token_id) add_token(request, delta);
  set_speeds(request.profile, request.profile.generated_tokens != 0 ? 1 : 0);
  delta.profile = request.profile;
  delta.ran_on = &(slots_[deltas_.size()].ran_on = request.ran_on.shares());
  deltas_.push_back(delta);

  if (delta.finish_reason) {
    remove(delta.request_id);
  } else if (delta.token_id) {
    scheduler_.append(delta.request_id, *delta.token_id);
  }
}

void TokenEngine::sample(Request& request, std::span<const TokenId> history, std::span<const float> logits,
                         CompletionDelta& delta) {
  auto& task = std::get<Generating>(request.task);
  std::span<const float> ruled = logits;
  if (task.logits_rule) {
    ruled_logits_.assign(logits.begin(), logits.end());
    task.logits_rule(history.subspan(request.profile.prompt_tokens), ruled_logits_);
    ruled = ruled_logits_;
  }
  std::optional<TokenMask> mask;
  if (task.matcher) mask = {task.matcher->allowed_tokens(), scheduler_.end_tokens(), task.matcher->may_end()};
  delta.token_id =
      sampler_.sample(ruled, task.rules, history, request.profile.prompt_tokens, task.random, mask);
  if (!delta.token_id) {
    if (!mask->may_end)
      fail(ErrorKind::kUnsupported, "the model has no token that can go on with the answer's format");
    delta.finish_reason = FinishReason::kStop;  // of a model with no end token
    return;
  }
  if (task.logprobs != 0) {
    const auto entries = std::span(slots_[deltas_.size()].logprobs).first(task.logprobs);
    sampler_.logprobs(logits, *delta.token_id, entries);
    delta.logprobs = entries;
  }
}

void TokenEngine::add_token(Request& request, CompletionDelta& delta) {
  auto& task = std::get<Generating>(request.task);
  GenerationProfile& so_far = request.profile;
  const TokenId token = *delta.token_id;
  const double now = request.age.seconds();
  if (++so_far.generated_tokens == 1) so_far.ttft = now;
  so_far.decode_time = now - so_far.ttft;
  if (std::ranges::count(task.stop_tokens, token) != 0) {
    delta.finish_reason = FinishReason::kStop;
  } else if (so_far.generated_tokens == task.max_tokens) {
    delta.finish_reason = FinishReason::kLength;
  } else if (task.matcher) {
    task.matcher->accept(token);
  }
}

void TokenEngine::end_with_error(RequestId id, const std::exception& failure) {
  const GenerationProfile profile = requests_.at(id).profile;
  remove(id);
  deltas_.push_back({.request_id = id,
                     .finish_reason = FinishReason::kError,
                     .error = slots_[deltas_.size()].error = failure.what(),
                     .error_kind = kind_of(failure),
                     .profile = profile});
}

}  // namespace triga
