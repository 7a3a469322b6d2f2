#include "triga/prompt.h"

#include <utility>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "engine/prompt_content.h"

namespace triga {
namespace {

const char* not_null(const char* text) {
  if (text == nullptr) fail(ErrorKind::kInvalidArgument, "the prompt is a null pointer");
  return text;
}

}  // namespace

Prompt::Prompt(std::string text)
    : content_(std::make_shared<Content>(Content{Content::Text{std::move(text), true}})) {}
Prompt::Prompt(const char* text) : Prompt(std::string(not_null(text))) {}
Prompt::Prompt(std::vector<TokenId> token_ids)
    : content_(std::make_shared<Content>(Content{std::move(token_ids)})) {}
Prompt::Prompt(std::string_view text) : Prompt(std::string(text)) {}
Prompt::Prompt(std::initializer_list<TokenId> token_ids) : Prompt(std::vector<TokenId>(token_ids)) {}

Prompt Prompt::without_bos(std::string text) {
  Prompt prompt;
  prompt.content_ = std::make_shared<Content>(Content{Content::Text{std::move(text), false}});
  return prompt;
}

Prompt Prompt::chat(const std::vector<ChatMessage>& messages) {
  Json list = Json::array();
  for (const ChatMessage& message : messages)
    list.push_back({{"role", message.role}, {"content", message.content}});
  Prompt prompt;
  prompt.content_ =
      std::make_shared<Content>(Content{std::make_shared<Json>(Json{{"messages", std::move(list)}})});
  return prompt;
}

Prompt Prompt::chat_json(const std::string& request) {
  Prompt prompt;
  prompt.content_ =
      std::make_shared<Content>(Content{std::make_shared<Json>(parse_json(request, "the chat request"))});
  return prompt;
}

}  // namespace triga
