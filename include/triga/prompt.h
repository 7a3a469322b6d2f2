#pragma once

#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "triga/chat.h"
#include "triga/export.h"
#include "triga/token.h"

namespace triga {

// What a model is to continue. Immutable, and cheap to copy. Text is UTF-8.
class TRIGA_API Prompt {
 public:
  // Plain text, with no chat template. Special tokens written in it count as such, and BOS is added if the
  // tokenizer calls for it.
  Prompt(std::string text);
  Prompt(const char* text);
  Prompt(std::string_view text);
  Prompt(std::vector<TokenId> token_ids);
  Prompt(std::initializer_list<TokenId> token_ids);

  static Prompt without_bos(std::string text);

  // Through the model's chat template. A special token typed in a message stays text.
  static Prompt chat(const std::vector<ChatMessage>& messages, const ChatOptions& options = {});
  // The same, from an OpenAI chat request: `messages`, `tools`, `tool_choice`, `parallel_tool_calls`,
  // `response_format` and `chat_template_kwargs`. Parts may be `image_url`, with a data URL, and
  // `input_audio`.
  static Prompt chat_json(const std::string& request);

  // For a speech model.
  static Prompt transcription(const Media& audio, const TranscriptionOptions& options = {});

  struct Content;  // opaque

 private:
  friend struct PromptAccess;

  Prompt() = default;

  std::shared_ptr<const Content> content_;
};

}  // namespace triga
