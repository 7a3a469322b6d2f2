// The parts of a conversation.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "triga/media.h"

namespace triga {

struct ToolCall {
  std::string id;
  std::string name;
  std::string arguments;  // a JSON object
};

// A piece of a tool call that is being written.
struct ToolCallDelta {
  size_t index = 0;            // among the answer's calls
  std::string_view id;         // in a call's first piece, and otherwise empty
  std::string_view name;       // likewise, and whole
  std::string_view arguments;  // more of the JSON
};

struct ChatMessage {
  std::string role;  // "system", "user", "assistant" or "tool"
  std::string content;
  std::string reasoning{};             // an assistant's
  std::vector<ToolCall> tool_calls{};  // an assistant's
  std::string tool_call_id{};          // the call that a tool's message answers
  std::vector<Media> media{};          // before the text
};

// A function that the model may call.
struct Tool {
  std::string name;
  std::string description{};
  std::string parameters{};  // a JSON Schema of an object; empty for none
  bool strict = false;       // holds the arguments to the schema even when the call is the model's own choice
};

struct ChatOptions {
  std::vector<Tool> tools{};
  // "auto", "none", "required", or the name of the tool that has to be called.
  std::string tool_choice = "auto";
  bool parallel_tool_calls = true;
  // A JSON object of variables for the template, such as {"enable_thinking": false}.
  std::string chat_template_kwargs{};
};

}  // namespace triga
