// What a chat template does with tools, learnt by rendering sample chats.
#pragma once

#include <optional>

#include "text/chat/chat_template.h"
#include "text/reply/format.h"

namespace triga::reply {

struct TemplateTraits {
  std::optional<CallStyle> style;  // empty unless it shows the tools and teaches a style that we read
  bool shows_tools = false;
  bool needs_tools = false;  // it fails without a list of them
  bool shows_system = false;
  bool knows_developer = false;
  // Whether earlier calls and their results reach the prompt, for a request with tools and for one without.
  bool shows_calls_with_tools = false;
  bool shows_calls_without_tools = false;
  bool shows_parallel_calls = false;
};

TemplateTraits find_traits(const ChatTemplate& chat_template);

}  // namespace triga::reply
