// Splits a reply, as its tokens arrive, into reasoning, content and tool calls.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "triga/chat.h"
#include "triga/token.h"

namespace triga {
class Tokenizer;
}

namespace triga::reply {

// The tags and tools of one request, and the state in which its prompt leaves the reply.
struct Format;

// What has become certain. The views last until the parser's next call.
struct Piece {
  std::string_view reasoning;
  std::string_view content;
  std::span<const ToolCallDelta> tool_calls;
};

class ReplyParser {
 public:
  explicit ReplyParser(std::shared_ptr<const Format> format);
  ~ReplyParser();
  ReplyParser(ReplyParser&&) noexcept;
  ReplyParser& operator=(ReplyParser&&) noexcept;

  // `text` is what a StreamDecoder gave for the token, which for a special one may be nothing. After the
  // `last` push nothing is held back. Reasoning and content allocate nothing.
  Piece push(std::optional<TokenId> token, std::string_view text, bool last);

  bool has_tool_calls() const;
  // The reply has made the one call that it may, and should end here.
  bool is_complete() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace triga::reply
