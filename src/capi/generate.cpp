// The calls that run a model. Each is a Stream, which the caller or the call itself drains.
#include <utility>

#include "base/error.h"
#include "capi/arguments.h"
#include "capi/handles.h"
#include "capi/model.h"
#include "capi/request.h"
#include "capi/stream.h"
#include "engine/prompt_form.h"

namespace triga::capi {
namespace {

using Streams = Handles<Stream>;

// How long a progress callback may go without the chance to cancel.
constexpr std::chrono::milliseconds kProgressPeriod{100};

// Without `params`, the requests are for embeddings.
std::shared_ptr<Stream> start(triga_model model, const triga_prompt* prompts, size_t count,
                              const std::optional<SamplingParams>& params) {
  const auto engine = engine_of(model);
  const RequestPlanner& planner = engine->planner();
  std::vector<PlannedRequest> plans;
  for (const triga_prompt& given : read_structs(prompts, count, "prompts")) {
    try {
      const PromptForm prompt = read_prompt(given);
      plans.push_back(params ? planner.plan(prompt, *params) : planner.plan_embedding(prompt));
    } catch (const Error& error) {
      if (count == 1) throw;
      fail(error.kind(), "prompt {} of the batch: {}", plans.size(), error.what());
    }
  }
  return std::make_shared<Stream>(engine, std::move(plans));
}

std::vector<Answer> drain(Stream& stream, triga_step_callback on_step, void* context) {
  while (const std::optional<Answer> step = stream.next().step) {
    Returned parts;
    if (on_step != nullptr && !call_back(on_step, context, step->describe(parts))) stream.cancel();
  }
  return stream.answers();
}

const triga_output* hand_over(const Answer& answer) {
  Returned returned;
  return returned.hand_over(answer.describe(returned));
}

const triga_outputs* hand_over(const std::vector<Answer>& answers) {
  Returned returned;
  return returned.hand_over(returned.keep(
      triga_outputs{sizeof(triga_outputs),
                    returned.array(answers, [&](const Answer& answer) { return answer.describe(returned); }),
                    answers.size()}));
}

}  // namespace
}  // namespace triga::capi

using namespace triga;
using namespace triga::capi;

triga_status triga_generate(triga_model model, const triga_prompt* prompts, size_t prompt_count,
                            const triga_sampling_params* params, triga_step_callback on_step, void* context,
                            const triga_outputs** outputs) {
  return guarded([&] {
    clear_if_wanted(outputs);
    const auto answers = drain(*start(model, prompts, prompt_count, read_params(params)), on_step, context);
    if (outputs != nullptr) *outputs = hand_over(answers);
  });
}

triga_status triga_chat(triga_model model, const triga_conversation* conversation,
                        const triga_sampling_params* params, triga_step_callback on_step, void* context,
                        const triga_output** output) {
  return guarded([&] {
    clear_if_wanted(output);
    const triga_prompt prompt{
        .struct_size = sizeof prompt, .kind = TRIGA_PROMPT_CHAT, .conversation = conversation};
    const auto answers = drain(*start(model, &prompt, 1, read_params(params)), on_step, context);
    if (output != nullptr) *output = hand_over(answers[0]);
  });
}

triga_status triga_embed(triga_model model, const triga_prompt* prompts, size_t prompt_count,
                         triga_progress_callback on_progress, void* context,
                         const triga_embeddings** embeddings) {
  return guarded([&] {
    auto& result = result_in(embeddings, "embeddings");
    const auto stream = start(model, prompts, prompt_count, std::nullopt);
    for (size_t done = 0; done < prompt_count;) {
      if (const std::optional<Answer> step = stream->next(kProgressPeriod).step) {
        if (step->error_kind) throw Error(*step->error_kind, step->error);
        ++done;
      }
      ProgressReporter{on_progress, context}.report("", done, prompt_count);
    }
    std::vector<float> values;
    for (const Answer& answer : stream->answers())
      values.insert(values.end(), answer.embedding.begin(), answer.embedding.end());
    const size_t size = prompt_count == 0 ? 0 : values.size() / prompt_count;
    Returned returned;
    result = returned.hand_over(returned.keep(
        triga_embeddings{sizeof(triga_embeddings), returned.array(std::move(values)), prompt_count, size}));
  });
}

triga_status triga_open_stream(triga_model model, const triga_prompt* prompts, size_t prompt_count,
                               const triga_sampling_params* params, triga_stream* stream) {
  return guarded([&] {
    auto& result = result_in(stream, "stream");
    result.id = Streams::open(start(model, prompts, prompt_count, read_params(params)));
  });
}

triga_status triga_next_step(triga_stream stream, int32_t timeout_ms, const triga_output** step,
                             bool* ended) {
  return guarded([&] {
    clear_if_wanted(ended);
    auto& result = result_in(step, "step");
    check_not_null(ended, "ended");
    const auto patience =
        timeout_ms < 0 ? std::nullopt : std::optional(std::chrono::milliseconds(timeout_ms));
    const Stream::Next next = Streams::find(stream.id, "stream")->next(patience);
    // A close wakes the wait as the answers' end does, and must not pass for that.
    if (next.ended) Streams::find(stream.id, "stream");
    if (next.step) result = hand_over(*next.step);
    *ended = next.ended;
  });
}

triga_status triga_cancel_stream(triga_stream stream) {
  return guarded([&] { Streams::find(stream.id, "stream")->cancel(); });
}

triga_status triga_get_stream_outputs(triga_stream stream, const triga_outputs** outputs) {
  return guarded([&] {
    auto& result = result_in(outputs, "outputs");
    result = hand_over(Streams::find(stream.id, "stream")->answers());
  });
}

triga_status triga_close_stream(triga_stream stream) {
  return guarded_close([&] {
    // Another thread may be waiting in it.
    if (const auto closed = Streams::take(stream.id)) closed->cancel();
  });
}
