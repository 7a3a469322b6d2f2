#include "engine/request_planner.h"

#include <utility>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "engine/model.h"
#include "engine/options.h"
#include "engine/sampling_rules.h"
#include "engine/stop_strings.h"
#include "engine/transcription_plan.h"

namespace triga {
namespace {

constexpr std::string_view kSchemaName = "json_schema";

std::string overflow_advice(const ModelConfig& config, size_t context) {
  if (config.long_context_length == 0 || context != config.context_length) return "";
  return fmt::format(". A max_model_len above that, up to {}, loads the model's long-context RoPE factors.",
                     config.long_context_length);
}

}  // namespace

RequestPlanner::RequestPlanner(const EngineArgs& args)
    : model_(args.model),
      context_(args.options.max_model_len),
      encoder_(args.model->path(), args.tokenizer, args.options.chat_template,
               [model = model_.get()](const MediaFile& file) -> const Processor& {
                 return model->processor_for(file);
               }) {
  if (encoder_.has_chat_template())
    chat_planner_.emplace(encoder_.chat_template(), args.tokenizer, [this] { return token_table(); });
}

PlannedRequest RequestPlanner::plan(const PromptForm& prompt, SamplingParams params) const {
  const Stopwatch age;
  model_->check_predicts_tokens();
  model_->check_token_ids(params);
  sampling_rules(params, model_->config().sampling);
  const StopStrings stops(params.stop, 0);
  if (const auto* speech = std::get_if<Speech>(&prompt); speech != nullptr && model_->memory_slots() != 0) {
    auto transcription = plan_transcription(*model_, tokenizer(), *speech, params);
    return {.params = std::move(params), .age = age, .transcription = std::move(transcription)};
  }

  const bool has_schema = !params.json_schema.empty();
  const Json schema =
      has_schema ? parse_argument(std::exchange(params.json_schema, {}), kSchemaName) : Json();
  PlannedRequest request = encode(prompt, has_schema ? &schema : nullptr, context_);
  check_prompt_size(request.prompt.size(), context_, /*generates=*/true,
                    overflow_advice(model_->config(), context_));
  request.params = std::move(params);
  request.age = age;
  return request;
}

PlannedRequest RequestPlanner::plan_embedding(const PromptForm& prompt) const {
  const Stopwatch age;
  model_->pooling();
  TokenPrompt tokens;
  if (const auto* plain = std::get_if<PlainText>(&prompt);
      plain != nullptr && model_->config().embeds_messages) {
    const Json chat = {{"messages", Json::array({{{"role", "user"}, {"content", plain->text}}})}};
    tokens.ids = encoder_.encode_chat(encoder_.chat_template().render(chat, /*add_generation_prompt=*/false),
                                      context_);
  } else {
    tokens = encoder_.encode(prompt, context_).tokens;
  }
  model_->check_token_ids(tokens.ids);
  check_prompt_size(tokens.ids.size(), context_, /*generates=*/false,
                    overflow_advice(model_->config(), context_));
  return {
      .prompt = std::move(tokens.ids), .is_embedding = true, .age = age, .pieces = std::move(tokens.pieces)};
}

std::vector<TokenId> RequestPlanner::tokenize(const PromptForm& prompt) const {
  return encode(prompt, nullptr, SIZE_MAX).prompt;
}

PlannedRequest RequestPlanner::encode(const PromptForm& prompt, const Json* schema, size_t context) const {
  model_->check_takes_text();
  PlannedRequest request;
  TokenPrompt tokens;
  if (const auto* chat = std::get_if<ChatRequest>(&prompt); chat != nullptr && chat_planner_) {
    tokens = encoder_
                 .encode_chat(*chat, context,
                              [&](const Json& messages) {
                                reply::ChatPlan plan = chat_planner_->plan(messages, schema);
                                request.grammar = std::move(plan.grammar);
                                request.reply_format = std::move(plan.format);
                                return std::move(plan.prompt);
                              })
                 .tokens;
  } else {
    tokens = encoder_.encode(prompt, context).tokens;  // for a chat, it says why there is no template
    if (schema != nullptr) {
      grammar::Builder rules;
      const grammar::Rule answer =
          rules.sequence({rules.space(), rules.json({*schema, *schema, kSchemaName})});
      request.grammar = std::move(rules).finish(answer, token_table());
    }
  }
  model_->check_token_ids(tokens.ids);
  request.prompt = std::move(tokens.ids);
  request.pieces = std::move(tokens.pieces);
  return request;
}

std::shared_ptr<const grammar::TokenTable> RequestPlanner::token_table() const {
  const std::lock_guard lock(token_table_mutex_);
  if (!token_table_) token_table_ = grammar::make_token_table(tokenizer());
  return token_table_;
}

}  // namespace triga
