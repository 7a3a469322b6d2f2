#include "cli/infer_command.h"

#include <nlohmann/json.hpp>

#include "base/log.h"
#include "cli/answer.h"
#include "cli/chat.h"
#include "cli/input.h"
#include "cli/loading.h"
#include "cli/output.h"
#include "engine/generate.h"
#include "engine/sampling_rules.h"
#include "engine/stop_strings.h"
#include "platform/terminal.h"

namespace triga::cli {
namespace {

void check_sampling(const SamplingParams& params) {
  try {
    sampling_rules(params, {});
    const StopStrings stops(params.stop, 0);
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
}

Json to_json(const GenerationProfile& profile) {
  return {{"ttft", profile.ttft},
          {"media_time", profile.media_time},
          {"prompt_time", profile.prompt_time},
          {"prompt_tokens", profile.prompt_tokens},
          {"prefill_speed", profile.prefill_speed},
          {"decode_time", profile.decode_time},
          {"generated_tokens", profile.generated_tokens},
          {"decoding_speed", profile.decoding_speed}};
}

void print_result(const RequestOutput& output, const Loaded& loaded) {
  const CompletionOutput& answer = output.outputs[0];
  Json result = {{"text", answer.text},
                 {"token_ids", answer.token_ids},
                 {"prompt_token_ids", output.prompt_token_ids},
                 {"finish_reason", answer.finish_reason == FinishReason::kLength ? "length" : "stop"},
                 {"profile", to_json(output.profile)},
                 {"load_time", loaded.seconds}};
  add_run(result, loaded.args);
  print_json(result);
}

}  // namespace

void run(const InferCommand& command, const CommonOptions& options) {
  check_sampling(command.sampling);
  const bool is_chat = !command.input.given() && !command.input.raw && !options.json && input_is_terminal();
  const auto prompt = is_chat ? std::nullopt : std::optional(read_prompt(command.input));

  LLMOptions model = command.options;
  model.chat_template = read_chat_template(command.input);
  const Loaded loaded = load(model, options, /*needs_tokenizer=*/true);
  LLMEngine engine(loaded.args);
  if (options.verbose) print_note(fmt::format("load     {:.2f} s", loaded.seconds));

  if (is_chat) {
    log_info("running on {}", describe_run(loaded.args));
    chat(engine, command.input.system, command.sampling, options);
  } else if (options.json) {
    const RequestOutput output =
        only_output(generate_all(engine, {&*prompt, 1}, command.sampling, {}).outputs);
    print_result(output, loaded);
    if (options.verbose) print_metrics(output.profile);
  } else {
    stream_answer(engine, *prompt, command.sampling, options);
    log_info("ran on {}", describe_run(loaded.args));
  }
}

}  // namespace triga::cli
