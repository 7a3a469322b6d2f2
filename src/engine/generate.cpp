#include "engine/generate.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "base/error.h"
#include "base/stopwatch.h"
#include "engine/generation_profile.h"

namespace triga {
namespace {

// Gives an idle engine a request for each prompt, and aborts those that are left when it goes.
class Requests {
 public:
  explicit Requests(LLMEngine& engine) : engine_(engine) { TRIGA_CHECK(!engine.has_unfinished_requests()); }
  ~Requests() {
    for (const auto& [id, index] : index_of_) engine_.abort_request(id);
  }
  Requests(const Requests&) = delete;
  Requests& operator=(const Requests&) = delete;

  void add_each(std::span<const Prompt> prompts, const std::function<RequestId(const Prompt&)>& add) {
    for (size_t index = 0; index < prompts.size(); ++index) {
      try {
        index_of_.emplace(add(prompts[index]), index);
      } catch (const Error& error) {
        if (prompts.size() == 1) throw;
        fail(error.kind(), "prompt {} of the batch: {}", index, error.what());
      }
    }
  }

  size_t index_of(RequestId id) const { return index_of_.at(id); }

 private:
  LLMEngine& engine_;
  std::unordered_map<RequestId, size_t> index_of_;
};

void record(const CompletionDelta& delta, RequestOutput& request) {
  CompletionOutput& answer = request.outputs[0];
  answer.text += delta.text;
  answer.reasoning += delta.reasoning;
  for (const ToolCallDelta& piece : delta.tool_calls) {
    if (piece.index == answer.tool_calls.size())
      answer.tool_calls.push_back({std::string(piece.id), std::string(piece.name)});
    answer.tool_calls.at(piece.index).arguments += piece.arguments;
  }
  answer.segments.insert(answer.segments.end(), delta.segments.begin(), delta.segments.end());
  if (!delta.language.empty()) answer.language = delta.language;
  if (delta.token_id) answer.token_ids.push_back(*delta.token_id);
  if (!delta.logprobs.empty()) answer.logprobs.emplace_back(delta.logprobs.begin(), delta.logprobs.end());
  if (delta.finish_reason) answer.finish_reason = *delta.finish_reason;
  answer.error = delta.error;
  answer.error_kind = delta.error_kind;
  request.profile = delta.profile;
  if (delta.ran_on != nullptr) request.ran_on = *delta.ran_on;
}

}  // namespace

Generation generate_all(LLMEngine& engine, std::span<const Prompt> prompts, const SamplingParams& params,
                        const CompletionStreamCallback& on_delta, const std::function<bool()>& cancelled) {
  const Stopwatch watch;
  Generation generation;
  GenerationProfile& total = generation.profile;
  Requests requests(engine);
  requests.add_each(prompts, [&](const Prompt& prompt) {
    const RequestId id = engine.add_request(prompt, params);
    const std::span<const TokenId> ids = engine.prompt_token_ids(id);
    generation.outputs.push_back(
        {{ids.begin(), ids.end()}, {{.finish_reason = FinishReason::kAbort}}, {}, engine.ran_on()});
    return id;
  });

  size_t first_tokens = 0;
  while (engine.has_unfinished_requests() && !(cancelled && cancelled())) {
    const std::span<const CompletionDelta> deltas = engine.step();
    const double now = watch.seconds();
    const StepProfile& step = engine.last_step_profile();
    total.media_time += step.media_time;
    if (step.prefill_tokens != 0) total.prompt_time += step.schedule_time + step.model_time;
    for (CompletionDelta delta : deltas) {
      if (delta.token_id) {
        if (total.generated_tokens++ == 0) total.ttft = now;
        total.decode_time = now - total.ttft;
        if (delta.profile.generated_tokens == 1) {
          ++first_tokens;
          total.cached_tokens += delta.profile.cached_tokens;
        }
      }
      const RequestId id = std::exchange(delta.request_id, requests.index_of(delta.request_id));
      record(delta, generation.outputs[delta.request_id]);
      if (!on_delta(delta)) engine.abort_request(id);
    }
  }
  for (const RequestOutput& output : generation.outputs) {
    total.prompt_tokens += std::max(output.profile.prompt_tokens, output.prompt_token_ids.size());
    total.audio_duration += output.profile.audio_duration;
  }
  set_speeds(total, first_tokens);
  if (prompts.size() == 1) total = generation.outputs[0].profile;
  return generation;
}

std::vector<std::vector<float>> embed_all(LLMEngine& engine, std::span<const Prompt> prompts) {
  Requests requests(engine);
  requests.add_each(prompts, [&](const Prompt& prompt) { return engine.add_embedding_request(prompt); });
  std::vector<std::vector<float>> embeddings(prompts.size());
  while (engine.has_unfinished_requests()) {
    for (const CompletionDelta& delta : engine.step()) {
      if (delta.error_kind) throw Error(*delta.error_kind, std::string(delta.error));
      embeddings[requests.index_of(delta.request_id)].assign(delta.embedding.begin(), delta.embedding.end());
    }
  }
  return embeddings;
}

RequestOutput only_output(std::vector<RequestOutput> outputs) {
  const CompletionOutput& answer = outputs[0].outputs[0];
  if (answer.error_kind) throw Error(*answer.error_kind, answer.error);
  return std::move(outputs[0]);
}

}  // namespace triga
