#include "cli/infer_command.h"

#include <nlohmann/json.hpp>

#include "base/log.h"
#include "cli/answer.h"
#include "cli/chat.h"
#include "cli/input.h"
#include "cli/loading.h"
#include "cli/media_input.h"
#include "cli/output.h"
#include "cli/transcript.h"
#include "engine/model.h"

namespace triga::cli {
namespace {

void print_result(const RequestOutput& output, const Loaded& loaded, bool is_speech) {
  Json result = answer_json(output);
  if (is_speech) result.update(transcript_json(output));
  result.update({{"token_ids", output.outputs[0].token_ids},
                 {"prompt_token_ids", output.prompt_token_ids},
                 {"load_time", loaded.seconds}});
  add_run(result, loaded.args);
  print_json(result);
}

void check_model_kind(const InferCommand& command, bool is_speech) {
  const std::string& model = command.options.model;
  if (is_speech && command.is_for_run) {
    fail(ErrorKind::kInvalidArgument,
         "{} is a speech model, and cannot chat. Use \"triga infer\" with --audio.", model);
  }
  if (!is_speech && command.has_speech_options()) {
    fail(ErrorKind::kInvalidArgument,
         "--language, --translate and --timestamps are for a speech model, such as Whisper, and {} is none",
         model);
  }
}

}  // namespace

void run(const InferCommand& command, const CommonOptions& options) {
  check_sampling(command.sampling);
  const Input& input = command.input;
  const bool is_chat = wants_chat(input, options);

  // What is wrong with the input should not wait for a download. But with media, only the model tells what
  // the text is for, and whether standard input is to be read.
  std::optional<Prompt> prompt;
  if (!is_chat && input.media.empty()) prompt = read_prompt(input);
  std::optional<std::string> text;
  if (!prompt && input.given()) text = read_message_text(input);
  const std::vector<Media> media = open_media(input.media);

  SamplingParams params = command.sampling;
  if (command.json_schema_file) params.json_schema = read_json_text(*command.json_schema_file);

  LLMOptions model = command.options;
  model.chat_template = read_chat_template(input);
  const Loaded loaded = load(model, options, /*needs_tokenizer=*/true);
  const bool is_speech = loaded.args.model->memory_slots() != 0;
  check_model_kind(command, is_speech);
  if (is_speech) {
    prompt = transcription_prompt(command, media, text.value_or(""));
  } else if (!is_chat && !prompt) {
    prompt = message_prompt(input, text ? *text : read_message_text(input), media);
  }

  LLMEngine engine(loaded.args);
  const AnswerSource source = answers_of(engine, params);
  if (options.verbose) print_note(fmt::format("load     {}", describe_load(loaded)));

  if (!prompt) {
    log_info("running on {}", describe_run(loaded.args));
    chat(source, input.system, checked_copies(media), params, options);
  } else if (options.json) {
    const RequestOutput output = source(*prompt, {}, {});
    print_result(output, loaded, is_speech);
    if (options.verbose) print_metrics(output.profile);
  } else {
    stream_answer(command.speech.timestamps ? with_times(source) : source, *prompt, params, options);
    log_info("ran on {}", describe_run(loaded.args));
  }
}

}  // namespace triga::cli
