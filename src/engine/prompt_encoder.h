#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/chat_media.h"
#include "engine/prompt_form.h"
#include "text/chat/chat_template.h"
#include "text/tokenizer/tokenizer.h"
#include "triga/options.h"

namespace triga {

// `model` is a folder or a GGUF file. It needs no weights.
std::shared_ptr<const Tokenizer> read_tokenizer(const std::filesystem::path& model);

// For a model that is not loaded. Its files are opened when a prompt first has media. For one thread.
ProcessorSource processors_from_files(std::filesystem::path model, const LLMOptions& options);

struct EncodedPrompt {
  TokenPrompt tokens;
  std::optional<std::string> rendered_chat;
};

// From any kind of Prompt to token ids.
class PromptEncoder {
 public:
  // `chat_template` replaces the model's own unless it is empty.
  PromptEncoder(std::filesystem::path model, std::shared_ptr<const Tokenizer> tokenizer,
                const std::string& chat_template, ProcessorSource processors);

  const Tokenizer& tokenizer() const { return *tokenizer_; }

  // A text that is far too long for `context` tokens is refused without the cost of counting them.
  EncodedPrompt encode(const PromptForm& prompt, size_t context = SIZE_MAX) const;
  std::vector<TokenId> encode_chat(const RenderedChat& chat, size_t context) const;
  // With any media. `render` gets the request as ChatMedia gives it.
  EncodedPrompt encode_chat(const ChatRequest& request, size_t context,
                            const std::function<RenderedChat(const Json&)>& render) const;

  bool has_chat_template() const { return chat_template_.has_value(); }
  // Throws if there is none, and says why.
  const ChatTemplate& chat_template() const;

 private:
  std::vector<TokenId> tokenize(const std::string& text, const EncodeOptions& options, size_t context) const;

  std::filesystem::path model_;
  std::shared_ptr<const Tokenizer> tokenizer_;
  ProcessorSource processors_;
  std::optional<ChatTemplate> chat_template_;
  std::exception_ptr template_failure_;  // a model's broken template stops only chats
};

}  // namespace triga
