#include "capi/stream.h"

#include <condition_variable>
#include <deque>
#include <mutex>
#include <utility>

#include "capi/call.h"
#include "engine/transcription_plan.h"

namespace triga::capi {

struct Stream::Inbox {
  // On the engine's thread.
  void receive(size_t index, const CompletionDelta& delta) {
    Answer step = Answer::of(index, delta);
    {
      const std::lock_guard lock(mutex);
      if (cancelled) return;
      if (delta.ran_on != nullptr) answers[index].ran_on = *delta.ran_on;
      steps.push_back(std::move(step));
    }
    changed.notify_all();
  }

  Answer take() {
    Answer step = std::move(steps.front());
    steps.pop_front();
    answers[step.prompt_index].append(step);
    if (step.finish_reason) --unfinished;
    return step;
  }

  std::mutex mutex;
  std::condition_variable changed;
  std::deque<Answer> steps;
  std::vector<Answer> answers;
  size_t unfinished = 0;  // requests whose last step has not been taken
  bool cancelled = false;
};

Stream::Stream(const std::shared_ptr<EngineThread>& engine, std::vector<PlannedRequest> plans)
    : engine_(engine), inbox_(std::make_shared<Inbox>()) {
  for (const PlannedRequest& plan : plans) {
    inbox_->answers.push_back(
        {.prompt_index = inbox_->unfinished++,
         .prompt_token_ids = plan.transcription ? plan.transcription->prompt : plan.prompt});
  }
  tickets_ = engine->submit_together(
      std::move(plans),
      [inbox = inbox_](size_t index, const CompletionDelta& delta) { inbox->receive(index, delta); });
}

Stream::~Stream() {
  guarded_close([&] { cancel(); });
}

Stream::Next Stream::next(std::optional<std::chrono::milliseconds> patience) {
  Inbox& inbox = *inbox_;
  std::unique_lock lock(inbox.mutex);
  const auto has_news = [&] { return inbox.unfinished == 0 || !inbox.steps.empty(); };
  if (patience) {
    inbox.changed.wait_for(lock, *patience, has_news);
  } else {
    inbox.changed.wait(lock, has_news);
  }
  // An engine aborts its requests as it goes, which wakes us.
  if (inbox.unfinished != 0 && engine_.expired()) throw CallError(TRIGA_ERROR_CLOSED, "the model is closed");

  Next next{.ended = inbox.unfinished == 0};
  if (!inbox.steps.empty()) next.step = inbox.take();
  if (inbox.unfinished == 0) inbox.changed.notify_all();
  if (inbox.answers.size() == 1 && inbox.answers[0].error_kind)
    throw Error(*inbox.answers[0].error_kind, inbox.answers[0].error);
  return next;
}

void Stream::cancel() {
  {
    const std::lock_guard lock(inbox_->mutex);
    inbox_->cancelled = true;
    if (std::exchange(inbox_->unfinished, 0) == 0) return;
    inbox_->steps.clear();
    for (Answer& answer : inbox_->answers)
      answer.finish_reason = answer.finish_reason.value_or(FinishReason::kAbort);
  }
  inbox_->changed.notify_all();
  if (std::shared_ptr<EngineThread> engine = engine_.lock()) {
    for (const EngineThread::Ticket ticket : tickets_) engine->cancel(ticket);
    release(std::move(engine));  // it may have been closed meanwhile
  }
}

std::vector<Answer> Stream::answers() const {
  const std::lock_guard lock(inbox_->mutex);
  return inbox_->answers;
}

}  // namespace triga::capi
