#include "cli/answer.h"

#include <utility>

#include <nlohmann/json.hpp>

#include "base/log.h"
#include "cli/output.h"
#include "engine/generate.h"
#include "engine/sampling_rules.h"
#include "engine/stop_strings.h"
#include "server/reply_format.h"

namespace triga::cli {
namespace {

Json call_json(const ToolCall& call) {
  return {{"id", call.id}, {"name", call.name}, {"arguments", call.arguments}};
}

// Keeps the two streams off each other's lines.
class AnswerPrinter {
 public:
  void show(const CompletionDelta& delta) {
    if (!delta.reasoning.empty()) {
      print_aside(delta.reasoning);
      in_reasoning_ = true;
    }
    if (delta.text.empty()) return;
    end_reasoning();
    print(delta.text);
    in_line_ = !delta.text.ends_with('\n');
  }

  void finish() {
    end_reasoning();
    if (std::exchange(in_line_, false)) print("\n");
  }

 private:
  void end_reasoning() {
    if (std::exchange(in_reasoning_, false)) print_aside("\n\n");
  }

  bool in_reasoning_ = false;
  bool in_line_ = false;
};

}  // namespace

AnswerSource answers_of(LLMEngine& engine, const SamplingParams& params) {
  return [&](const Prompt& prompt, const CompletionStreamCallback& on_delta, const Cancelled& cancelled) {
    return only_output(generate_all(engine, {&prompt, 1}, params, on_delta, cancelled).outputs);
  };
}

RequestOutput stream_answer(const AnswerSource& source, const Prompt& prompt, const SamplingParams& params,
                            const CommonOptions& options, const Cancelled& cancelled) {
  AnswerPrinter printer;
  RequestOutput output;
  try {
    output = source(prompt, [&](const CompletionDelta& delta) { printer.show(delta); }, cancelled);
  } catch (const Error&) {
    printer.finish();
    throw;
  }
  printer.finish();
  const CompletionOutput& answer = output.outputs[0];
  for (const ToolCall& call : answer.tool_calls) print_json(call_json(call));

  const GenerationProfile& profile = output.profile;
  const bool is_transcript = profile.audio_duration != 0;  // the engine has said which part of it was cut
  if (answer.finish_reason == FinishReason::kLength && profile.generated_tokens == params.max_tokens) {
    log_info("the answer was cut at --max-tokens {}", params.max_tokens);
  } else if (answer.finish_reason == FinishReason::kLength && !is_transcript) {
    log_warning("the answer was cut: the context of {} tokens is full",
                profile.prompt_tokens + profile.generated_tokens);
  }
  if (options.verbose && profile.generated_tokens != 0) print_metrics(profile);
  return output;
}

Json answer_json(const RequestOutput& output) {
  const CompletionOutput& answer = output.outputs[0];
  Json calls = Json::array();
  for (const ToolCall& call : answer.tool_calls) calls.push_back(call_json(call));
  return {{"text", answer.text},
          {"reasoning", answer.reasoning},
          {"tool_calls", std::move(calls)},
          {"finish_reason", answer.finish_reason == FinishReason::kLength ? "length" : "stop"},
          {"profile", server::timings_json(output.profile)}};
}

void print_metrics(const GenerationProfile& profile) {
  if (profile.media_time != 0) print_note(fmt::format("media    encoded in {:.3f} s", profile.media_time));
  print_note(fmt::format("prefill  {} tokens{} in {:.3f} s, {:.1f} tokens/s; first token after {:.3f} s",
                         profile.prompt_tokens,
                         profile.cached_tokens != 0 ? fmt::format(" ({} cached)", profile.cached_tokens) : "",
                         profile.prompt_time, profile.prefill_speed, profile.ttft));
  print_note(fmt::format("decode   {} tokens in {:.3f} s, {:.1f} tokens/s", profile.generated_tokens,
                         profile.decode_time, profile.decoding_speed));
}

void check_sampling(const SamplingParams& params) {
  try {
    sampling_rules(params, {});
    const StopStrings stops(params.stop, 0);
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
}

}  // namespace triga::cli
