#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/prompt_form.h"
#include "text/chat/chat_template.h"
#include "text/tokenizer/tokenizer.h"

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
  EncodedPrompt encode(const PromptForm& prompt, size_t context = SIZE_MAX) const;
  std::vector<TokenId> encode_chat(const RenderedChat& chat, size_t context) const;

  bool has_chat_template() const { return chat_template_.has_value(); }
  // Throws if there is none, and says why.
  const ChatTemplate& chat_template() const;

 private:
  std::vector<TokenId> tokenize(const std::string& text, const EncodeOptions& options, size_t context) const;

  std::filesystem::path model_;
  std::shared_ptr<const Tokenizer> tokenizer_;
  std::optional<ChatTemplate> chat_template_;
  std::exception_ptr template_failure_;  // a model's broken template stops only chats
};

}  // namespace triga
