#include "triga/prompt.h"

#include <utility>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "engine/prompt_form.h"

namespace triga {

struct PromptAccess {
  static Prompt make(PromptForm form) {
    Prompt prompt;
    prompt.content_ = std::make_shared<Prompt::Content>(Prompt::Content{std::move(form)});
    return prompt;
  }

  static const Prompt::Content* content(const Prompt& prompt) { return prompt.content_.get(); }
};

namespace {

const char* not_null(const char* text) {
  if (text == nullptr) fail(ErrorKind::kInvalidArgument, "the prompt is a null pointer");
  return text;
}

Json as_function(Json function) { return {{"type", "function"}, {"function", std::move(function)}}; }

Json tool_json(const Tool& tool) {
  Json function = {{"name", tool.name}};
  if (!tool.description.empty()) function["description"] = tool.description;
  if (!tool.parameters.empty())
    function["parameters"] =
        parse_argument(tool.parameters, "the parameters of the tool " + quote(tool.name));
  if (tool.strict) function["strict"] = true;
  return as_function(std::move(function));
}

Json message_json(const ChatMessage& message) {
  Json result = {{"role", message.role}, {"content", message.content}};
  if (!message.media.empty()) {
    Json& parts = result["content"] = Json::array();
    for (const Media& media : message.media) parts.push_back(media_part(file_of(media)));
    if (!message.content.empty()) parts.push_back({{"type", "text"}, {"text", message.content}});
  }
  if (!message.reasoning.empty()) result["reasoning_content"] = message.reasoning;
  for (const ToolCall& call : message.tool_calls) {
    result["tool_calls"].push_back(as_function({{"name", call.name}, {"arguments", call.arguments}}));
    result["tool_calls"].back()["id"] = call.id;
  }
  if (!message.tool_call_id.empty()) result["tool_call_id"] = message.tool_call_id;
  return result;
}

}  // namespace

Json parse_argument(std::string_view text, std::string_view name) {
  try {
    return parse_json(text, name);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kInvalidFile) throw;
    throw Error(ErrorKind::kInvalidArgument, error.what());
  }
}

const PromptForm& form_of(const Prompt& prompt) {
  const Prompt::Content* content = PromptAccess::content(prompt);
  if (content == nullptr) fail(ErrorKind::kInvalidArgument, "the prompt has been moved from");
  return content->form;
}

Prompt::Prompt(std::string text) : Prompt(PromptAccess::make(PlainText{std::move(text)})) {}
Prompt::Prompt(const char* text) : Prompt(std::string(not_null(text))) {}
Prompt::Prompt(std::vector<TokenId> token_ids) : Prompt(PromptAccess::make(std::move(token_ids))) {}
Prompt::Prompt(std::string_view text) : Prompt(std::string(text)) {}
Prompt::Prompt(std::initializer_list<TokenId> token_ids) : Prompt(std::vector<TokenId>(token_ids)) {}

Prompt Prompt::without_bos(std::string text) { return PromptAccess::make(PlainText{std::move(text), false}); }

Prompt Prompt::chat(const std::vector<ChatMessage>& messages, const ChatOptions& options) {
  Json request = {{"messages", Json::array()}};
  for (const ChatMessage& message : messages) request["messages"].push_back(message_json(message));
  for (const Tool& tool : options.tools) request["tools"].push_back(tool_json(tool));
  if (const std::string& choice = options.tool_choice; choice == "none" || choice == "required") {
    request["tool_choice"] = choice;
  } else if (choice != "auto" && !choice.empty()) {
    request["tool_choice"] = as_function({{"name", choice}});
  }
  if (!options.parallel_tool_calls) request["parallel_tool_calls"] = false;
  if (!options.chat_template_kwargs.empty())
    request["chat_template_kwargs"] = parse_argument(options.chat_template_kwargs, "chat_template_kwargs");
  return PromptAccess::make(std::make_shared<const Json>(std::move(request)));
}

Prompt Prompt::transcription(const Media& audio, const TranscriptionOptions& options) {
  return PromptAccess::make(Speech{file_of(audio), options});
}

Prompt Prompt::chat_json(const std::string& request) {
  return PromptAccess::make(std::make_shared<const Json>(parse_argument(request, "the chat request")));
}

}  // namespace triga
