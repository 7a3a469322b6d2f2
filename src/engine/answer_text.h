#pragma once

#include <optional>
#include <string>

#include "engine/request_planner.h"
#include "engine/stop_strings.h"
#include "triga/outputs.h"

namespace triga {

// From one answer's tokens to its text, reasoning and tool calls.
class AnswerText {
 public:
  AnswerText(const Tokenizer& tokenizer, const PlannedRequest& request);

  // Fills those in, with views that last until the next call. A stop string, which only the text is searched
  // for, or a last tool call sets the finish_reason.
  void add_to(CompletionDelta& delta);

 private:
  StreamDecoder decoder_;
  std::optional<reply::ReplyParser> parser_;
  StopStrings stops_;
  std::string piece_;
};

}  // namespace triga
