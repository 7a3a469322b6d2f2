// The JSON of OpenAI's completions and embeddings.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "engine/finish_reason.h"
#include "server/api_request.h"
#include "server/choice.h"
#include "text/tokenizer/tokenizer.h"

namespace triga::server {

Json timings_json(const GenerationProfile& profile);
Json segments_json(std::span<const TranscriptSegment> segments);

// A token's bytes as a JSON string can hold them. If they are no whole characters, such as "bytes:\xe2\x80".
std::string token_text(std::string_view bytes);

// For one request, and one thread at a time.
class ReplyFormat {
 public:
  // The task is a chat, a completion or an embedding. `model` is the name to report.
  ReplyFormat(const ApiRequest& request, std::string model, Tokenizer tokenizer);

  // `choices` are all of the request's, whole and in order.
  std::string whole(std::span<const Choice> choices);

  // A stream's first chunk for a chat's choice, which names the role.
  std::string opening_chunk(size_t index) const;
  std::string chunk(const Choice& piece);
  // Reads only the profiles.
  std::string usage_chunk(std::span<const Choice> choices) const;

 private:
  Json envelope(Json choices) const;
  Json choice_json(const Choice& choice);
  Json message_json(const Choice& choice) const;
  Json chat_logprobs(const Choice& choice) const;
  Json completion_logprobs(const Choice& choice);
  Json usage_json(std::span<const Choice> choices) const;
  Json embeddings_json(std::span<const Choice> choices) const;

  const Task task_;
  const ReplyOptions options_;
  const bool has_logprobs_;
  const std::string model_;
  const Tokenizer tokenizer_;
  const std::string id_;
  const int64_t created_;
  std::vector<size_t> text_offsets_;  // for each choice, the characters in its tokens so far
};

}  // namespace triga::server
