// The images and recordings of a chat: out of its request, and into its rendered text and its tokens.
#pragma once

#include <functional>
#include <vector>

#include "engine/prompt_form.h"
#include "engine/token_prompt.h"
#include "text/chat/chat_template.h"
#include "text/tokenizer/tokenizer.h"

namespace triga {

constexpr size_t kMaxMediaFiles = 64;  // in a request

// Throws, naming the file, if the model takes none of its kind.
using ProcessorSource = std::function<const Processor&(const MediaFile& file)>;

class ChatMedia {
 public:
  // It opens no path and fetches no URL. Nothing is decoded yet.
  ChatMedia(ChatRequest request, const ProcessorSource& processors);

  // With parts in the form that templates read in place of the files.
  const Json& request() const { return *request_; }

  // Decodes the files, and puts their text where the template marked them. With no bound on the context
  // there is none on their memory either, so the pieces then only count tokens, and cannot be filled.
  void expand(RenderedChat& chat, size_t context);
  // `ids` are the expanded text's.
  std::vector<PromptPiece> place(std::span<const TokenId> ids, const Tokenizer& tokenizer) &&;

 private:
  ChatRequest request_;
  std::vector<MediaFile> files_;
  const Processor* processor_ = nullptr;
  std::vector<PromptPiece> pieces_;
};

}  // namespace triga
