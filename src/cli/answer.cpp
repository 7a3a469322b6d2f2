#include "cli/answer.h"

#include <utility>

#include "base/log.h"
#include "cli/output.h"
#include "engine/generate.h"

namespace triga::cli {

CompletionOutput stream_answer(LLMEngine& engine, const Prompt& prompt, const SamplingParams& params,
                               const CommonOptions& options, const std::function<bool()>& cancelled) {
  const auto show = [](const CompletionDelta& delta) { print(delta.text); };
  Generation generation = generate_all(engine, {&prompt, 1}, params, show, cancelled);
  if (const CompletionOutput& shown = generation.outputs[0].outputs[0];
      !shown.token_ids.empty() && !shown.text.ends_with('\n'))
    print("\n");

  RequestOutput output = only_output(std::move(generation.outputs));
  CompletionOutput& answer = output.outputs[0];
  if (answer.finish_reason == FinishReason::kLength && answer.token_ids.size() == params.max_tokens) {
    log_info("the answer was cut at --max-tokens {}", params.max_tokens);
  } else if (answer.finish_reason == FinishReason::kLength) {
    log_warning("the answer was cut: the context of {} tokens is full", engine.options().max_model_len);
  }
  if (options.verbose && !answer.token_ids.empty()) print_metrics(output.profile);
  return std::move(answer);
}

void print_metrics(const GenerationProfile& profile) {
  print_note(fmt::format("prefill  {} tokens in {:.3f} s, {:.1f} tokens/s; first token after {:.3f} s",
                         profile.prompt_tokens, profile.prompt_time, profile.prefill_speed, profile.ttft));
  print_note(fmt::format("decode   {} tokens in {:.3f} s, {:.1f} tokens/s", profile.generated_tokens,
                         profile.decode_time, profile.decoding_speed));
}

}  // namespace triga::cli
