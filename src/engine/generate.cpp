#include "engine/generate.h"

#include <unordered_map>
#include <utility>

#include "base/error.h"
#include "base/scope_exit.h"
#include "base/stopwatch.h"
#include "engine/generation_profile.h"

namespace triga {
namespace {

RequestId submit(LLMEngine& engine, std::span<const Prompt> prompts, size_t index,
                 const SamplingParams& params) {
  try {
    return engine.add_request(prompts[index], params);
  } catch (const Error& error) {
    if (prompts.size() == 1) throw;
    fail(error.kind(), "prompt {} of the batch: {}", index, error.what());
  }
}

void record(const CompletionDelta& delta, RequestOutput& request) {
  CompletionOutput& answer = request.outputs[0];
  answer.text += delta.text;
  if (delta.token_id) answer.token_ids.push_back(*delta.token_id);
  if (!delta.logprobs.empty()) answer.logprobs.emplace_back(delta.logprobs.begin(), delta.logprobs.end());
  if (delta.finish_reason) answer.finish_reason = *delta.finish_reason;
  answer.error = delta.error;
  answer.error_kind = delta.error_kind;
  request.profile = delta.profile;
}

}  // namespace

Generation generate_all(LLMEngine& engine, std::span<const Prompt> prompts, const SamplingParams& params,
                        const CompletionStreamCallback& on_delta, const std::function<bool()>& cancelled) {
  TRIGA_CHECK(!engine.has_unfinished_requests());
  const Stopwatch watch;
  Generation generation;
  GenerationProfile& total = generation.profile;
  std::unordered_map<RequestId, size_t> index_of;
  const ScopeExit abort_the_rest([&] {
    for (const auto& [id, index] : index_of) engine.abort_request(id);
  });
  while (generation.outputs.size() < prompts.size()) {
    const RequestId id = submit(engine, prompts, generation.outputs.size(), params);
    index_of[id] = generation.outputs.size();
    const std::span<const TokenId> ids = engine.prompt_token_ids(id);
    generation.outputs.push_back(
        {{ids.begin(), ids.end()}, {{.finish_reason = FinishReason::kAbort}}, {}, engine.ran_on()});
    total.prompt_tokens += ids.size();
  }

  size_t first_tokens = 0;
  while (engine.has_unfinished_requests() && !(cancelled && cancelled())) {
    const std::span<const CompletionDelta> deltas = engine.step();
    const double now = watch.seconds();
    const StepProfile& step = engine.last_step_profile();
    if (step.prefill_tokens != 0) total.prompt_time += step.schedule_time + step.model_time;
    for (CompletionDelta delta : deltas) {
      if (delta.token_id) {
        if (total.generated_tokens++ == 0) total.ttft = now;
        total.decode_time = now - total.ttft;
        first_tokens += delta.profile.generated_tokens == 1 ? 1 : 0;
      }
      const RequestId id = std::exchange(delta.request_id, index_of.at(delta.request_id));
      record(delta, generation.outputs[delta.request_id]);
      if (!on_delta(delta)) engine.abort_request(id);
    }
  }
  set_speeds(total, first_tokens);
  if (prompts.size() == 1) total = generation.outputs[0].profile;
  return generation;
}

RequestOutput only_output(std::vector<RequestOutput> outputs) {
  const CompletionOutput& answer = outputs[0].outputs[0];
  if (answer.error_kind) throw Error(*answer.error_kind, answer.error);
  return std::move(outputs[0]);
}

}  // namespace triga
