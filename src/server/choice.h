#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "triga/outputs.h"

namespace triga::server {

// A copy of what a run of deltas added to one sequence: a chunk's worth, or the whole of it.
struct Choice {
  size_t index = 0;  // among the request's sequences: prompt * n + answer
  std::string text;
  std::string reasoning;
  std::map<size_t, ToolCall> tool_calls;            // by index; one that began earlier has no id and no name
  std::vector<std::vector<TokenLogprob>> logprobs;  // for each token: its own, then the likeliest
  std::vector<float> embedding;
  std::vector<TranscriptSegment> segments;
  std::string language;
  std::optional<FinishReason> finish_reason;
  GenerationProfile profile;
  RanOn ran_on;  // of the whole sequence, once it has finished

  void append(const CompletionDelta& delta) {
    text += delta.text;
    reasoning += delta.reasoning;
    for (const ToolCallDelta& piece : delta.tool_calls) {
      ToolCall& call = tool_calls[piece.index];
      call.id += piece.id;
      call.name += piece.name;
      call.arguments += piece.arguments;
    }
    if (!delta.logprobs.empty()) logprobs.emplace_back(delta.logprobs.begin(), delta.logprobs.end());
    embedding.insert(embedding.end(), delta.embedding.begin(), delta.embedding.end());
    segments.insert(segments.end(), delta.segments.begin(), delta.segments.end());
    if (!delta.language.empty()) language = delta.language;
    finish_reason = delta.finish_reason;
    profile = delta.profile;
    if (finish_reason && delta.ran_on != nullptr) ran_on = *delta.ran_on;
  }

  bool has_news() const {
    return !text.empty() || !reasoning.empty() || !tool_calls.empty() || !logprobs.empty() || finish_reason;
  }
};

}  // namespace triga::server
