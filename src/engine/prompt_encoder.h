#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "text/chat/chat_template.h"
#include "text/tokenizer/tokenizer.h"
#include "triga/prompt.h"

namespace triga {

// `model` is a folder or a GGUF file. It needs no weights.
std::shared_ptr<const Tokenizer> read_tokenizer(const std::filesystem::path& model);

struct EncodedPrompt {
  std::vector<TokenId> ids;
  std::optional<std::string> rendered_chat;
};

// From any kind of Prompt to token ids.
class PromptEncoder {
 public:
  // `chat_template` replaces the model's own unless it is empty.
  PromptEncoder(std::filesystem::path model, std::shared_ptr<const Tokenizer> tokenizer,
                const std::string& chat_template);

  const Tokenizer& tokenizer() const { return *tokenizer_; }

  // A text that is far too long for `context` tokens is refused without the cost of counting them.
  EncodedPrompt encode(const Prompt& prompt, size_t context = SIZE_MAX) const;

 private:
  std::filesystem::path model_;
  std::shared_ptr<const Tokenizer> tokenizer_;
  std::optional<ChatTemplate> chat_template_;
  std::exception_ptr template_failure_;  // a model's broken template stops only chats
};

}  // namespace triga
