#pragma once

#include <optional>
#include <string>
#include <vector>

#include "capi/returned.h"
#include "triga/outputs.h"

namespace triga::capi {

// What a triga_output shows: one delta that owns its content, or the sum of several.
struct Answer {
  struct Call : ToolCall {
    size_t index = 0;
  };

  static Answer of(size_t prompt_index, const CompletionDelta& delta);
  void append(const Answer& step);

  const triga_output* describe(Returned& returned) const;

  size_t prompt_index = 0;
  std::string text;
  std::string reasoning;
  std::vector<Call> tool_calls;
  std::vector<TokenId> token_ids;
  std::vector<triga_logprob> logprobs;
  std::vector<float> embedding;
  std::vector<TranscriptSegment> segments;
  std::string language;
  std::optional<FinishReason> finish_reason;
  std::optional<ErrorKind> error_kind;
  std::string error;
  GenerationProfile profile;
  // Of a sum alone.
  RanOn ran_on;
  std::vector<TokenId> prompt_token_ids;
};

}  // namespace triga::capi
