#include "server/generation.h"

#include <algorithm>
#include <mutex>
#include <utility>
#include <vector>

#include "base/log.h"
#include "engine/model.h"
#include "server/limits.h"
#include "server/reply_format.h"
#include "server/transcript_format.h"

namespace triga::server {
namespace {

// It lives for as long as the engine has a listener of its, or a piece of the reply is on its way.
class Generation : public std::enable_shared_from_this<Generation> {
 public:
  // Takes one plan for each prompt.
  Generation(std::shared_ptr<Job> job, std::vector<PlannedRequest> plans, WorkerPool& writer,
             Metrics& metrics)
      : job_(std::move(job)),
        engine_(*job_->engine),
        options_(job_->request.reply),
        plans_(std::move(plans)),
        writer_(writer),
        metrics_(metrics),
        format_(job_->request, job_->request.model.value_or(job_->model), engine_.planner().tokenizer()),
        transcript_(job_->request),
        choices_(plans_.size() * options_.choices),
        unfinished_(choices_.size()) {
    for (size_t i = 0; options_.echo && i < plans_.size(); ++i) {
      const auto* given = std::get_if<PlainText>(&job_->request.prompts[i]);
      echoes_.push_back(given != nullptr
                            ? given->text
                            : engine_.planner().tokenizer().decode(plans_[i].prompt, /*keep_special=*/true));
    }
    tickets_.reserve(choices_.size());
  }

  // The engine gets a batch of sequences, and then one more as each ends. Other requests thus wait for one
  // of them, not for all.
  void start() {
    job_->exchange->when_abandoned([weak = weak_from_this()] {
      if (const auto self = weak.lock()) self->cancel();
    });
    if (options_.stream) open_stream();
    try {
      for (size_t i = 0; i < engine_.args().options.max_num_seqs; ++i) submit_next();
    } catch (...) {
      cancel();
      throw;
    }
  }

 private:
  void open_stream() {
    job_->exchange->begin_events();
    if (job_->request.task != Task::kChat) return;
    for (size_t index = 0; index < options_.choices; ++index)
      job_->exchange->send_event(format_.opening_chunk(index));
  }

  void submit_next() {
    const std::lock_guard lock(tickets_mutex_);
    const size_t index = tickets_.size();
    if (cancelled_ || index == plans_.size() * options_.choices) return;
    PlannedRequest plan = plans_[index / options_.choices];
    if (plan.params.seed) *plan.params.seed += index % options_.choices;
    Choice unsent{.index = index};
    if (options_.echo) unsent.text = echoes_[index / options_.choices];
    tickets_.push_back(engine_.submit(
        std::move(plan), [self = shared_from_this(), unsent = std::move(unsent)](
                             const CompletionDelta& delta) mutable { self->hear(delta, unsent); }));
  }

  // Only the first call has an effect, and says so.
  bool cancel() {
    const std::lock_guard lock(tickets_mutex_);
    if (std::exchange(cancelled_, true)) return false;
    for (const EngineThread::Ticket ticket : tickets_) engine_.cancel(ticket);
    return true;
  }

  // On the engine's thread.
  void hear(const CompletionDelta& delta, Choice& unsent) {
    metrics_.count_delta(job_->model, delta);
    if (delta.finish_reason == FinishReason::kAbort) return;  // no one is listening any more
    if (delta.finish_reason == FinishReason::kError) {
      log_warning("a request to {} failed: {}", job_->model, delta.error);
      return fail(ApiError::from(Error(delta.error_kind.value_or(ErrorKind::kIo), std::string(delta.error))));
    }
    if (!options_.stream) held_logprobs_ += delta.logprobs.size();
    if (held_logprobs_ > kMaxReplyLogprobs) {
      return fail({400, "limit_exceeded",
                   fmt::format("the reply has more than the limit of {} logprobs. Ask for a stream.",
                               kMaxReplyLogprobs),
                   "logprobs"});
    }
    if (delta.finish_reason) submit_next();
    unsent.append(delta);
    if (options_.stream ? !unsent.has_news() : !unsent.finish_reason) return;
    later([piece = std::exchange(unsent, {.index = unsent.index})](Generation& self) mutable {
      self.write(std::move(piece));
    });
  }

  // One sequence's failure is its whole request's, as a reply has no place for the error of one choice.
  void fail(const ApiError& error) {
    if (cancel()) later([response = error.response()](Generation& self) { self.job_->respond(response); });
  }

  // On the one thread that writes this reply.
  void later(std::function<void(Generation&)> action) {
    auto task = [self = shared_from_this(), action = std::move(action)] {
      self->job_->attempt([&] { action(*self); });
    };
    options_.stream ? job_->exchange->post(std::move(task)) : writer_.post(std::move(task));
  }

  void write_transcript(const Choice& piece) {
    std::optional<std::string> event = transcript_.add(piece);
    if (options_.stream && event) job_->exchange->send_event(std::move(*event));
    if (!piece.finish_reason) return;
    if (!options_.stream) return job_->respond(transcript_.whole());
    job_->exchange->send_event(transcript_.done_event());
    job_->respond({.body = "[DONE]"});
  }

  void write(Choice piece) {
    if (is_speech(job_->request.task)) return write_transcript(piece);
    if (options_.stream) job_->exchange->send_event(format_.chunk(piece));
    if (!piece.finish_reason) return;
    choices_[piece.index] = std::move(piece);
    if (--unfinished_ != 0) return;
    if (!options_.stream) return job_->respond({.body = format_.whole(choices_)});
    if (options_.include_usage) job_->exchange->send_event(format_.usage_chunk(choices_));
    job_->respond({.body = "[DONE]"});
  }

  const std::shared_ptr<Job> job_;
  EngineThread& engine_;
  const ReplyOptions options_;
  const std::vector<PlannedRequest> plans_;
  std::vector<std::string> echoes_;  // for each plan, if asked for
  WorkerPool& writer_;
  Metrics& metrics_;

  std::mutex tickets_mutex_;
  std::vector<EngineThread::Ticket> tickets_;
  bool cancelled_ = false;

  size_t held_logprobs_ = 0;  // the engine's thread alone uses it

  // Once sequences run, the writing thread alone uses these.
  ReplyFormat format_;
  TranscriptFormat transcript_;  // in its place, for speech
  std::vector<Choice> choices_;  // each one's last piece
  size_t unfinished_;
};

void check_dimensions(const Job& job) {
  const size_t size = job.engine->args().model->row_size();
  if (const auto wanted = job.request.reply.dimensions; wanted > size) {
    throw ApiError(400, "invalid_value",
                   fmt::format("dimensions is {}, and the model's embeddings have {}", *wanted, size),
                   "dimensions");
  }
}

// A request that is alone may have any number, which its context bounds.
void count_media(Job& job, const std::vector<PlannedRequest>& plans) {
  size_t rows = 0;
  for (const PlannedRequest& plan : plans) {
    for (const PromptPiece& part : plan.pieces) rows += part.piece.rows;
  }
  if (job.media_rows.take(std::min(rows, kMaxHeldMediaRows))) return;
  throw ApiError(
      429, "server_busy",
      fmt::format("the requests in progress hold the limit of {} patches of images and frames of audio",
                  kMaxHeldMediaRows));
}

// Stops short if the client leaves.
std::vector<PlannedRequest> plan_prompts(const Job& job) {
  const RequestPlanner& planner = job.engine->planner();
  SamplingParams params = job.request.params;
  std::vector<PlannedRequest> plans;
  for (const PromptForm& prompt : job.request.prompts) {
    if (job.exchange->abandoned()) break;
    plans.push_back(job.request.task == Task::kEmbedding ? planner.plan_embedding(prompt)
                                                         : planner.plan(prompt, params));
    // Only plain prompts come several at a time, and one grammar serves them all.
    params.json_schema.clear();
    plans.back().grammar = plans.front().grammar;
  }
  return plans;
}

}  // namespace

void start_generation(const std::shared_ptr<Job>& job, WorkerPool& writer, Metrics& metrics) {
  std::vector<PlannedRequest> plans = plan_prompts(*job);
  if (plans.size() != job->request.prompts.size()) return;
  check_dimensions(*job);
  count_media(*job, plans);
  std::make_shared<Generation>(job, std::move(plans), writer, metrics)->start();
  job->request.prompts.clear();  // a chat's JSON takes many times the memory of its text
}

}  // namespace triga::server
