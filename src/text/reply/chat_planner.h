// From a chat request to its prompt, the grammar that its reply must follow, and how to read that reply.
#pragma once

#include <functional>
#include <memory>

#include "base/json.h"
#include "text/chat/chat_template.h"
#include "text/grammar/grammar.h"
#include "text/reply/reply_parser.h"

namespace triga::reply {

struct ChatPlan {
  RenderedChat prompt;
  std::shared_ptr<const grammar::Grammar> grammar;  // null if the reply is free
  std::shared_ptr<const Format> format;
};

// Immutable, so any number of threads may plan at once.
class ChatPlanner {
 public:
  // Called only when a grammar is needed, as the table takes a while to make.
  using TokenTableSource = std::function<std::shared_ptr<const grammar::TokenTable>()>;

  // Cheap: every start of the program pays for it.
  ChatPlanner(ChatTemplate chat_template, std::shared_ptr<const Tokenizer> tokenizer,
              TokenTableSource tokens);
  ~ChatPlanner();

  // Reads what ChatTemplate::render does, and `tool_choice`, `parallel_tool_calls` and `response_format`.
  // A `schema` that is not null stands in for the last of those.
  ChatPlan plan(const Json& request, const Json* schema) const;

 private:
  class Impl;
  std::unique_ptr<const Impl> impl_;
};

}  // namespace triga::reply
