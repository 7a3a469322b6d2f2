// What comes back from a model. Times are seconds, and speeds are tokens a second.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "triga/chat.h"
#include "triga/error.h"
#include "triga/token.h"

namespace triga {

using RequestId = uint64_t;

// Each device's id, such as "CPU", and the share of the model's nodes that it ran.
using RanOn = std::map<std::string, double>;

enum class FinishReason {
  kStop,    // an end token, a stop token or a stop string
  kLength,  // max_tokens, or a full context
  kAbort,   // the stream callback asked
  kError,
  kToolCalls,  // as kStop, but the answer calls tools
};

struct TokenLogprob {
  TokenId token_id = 0;
  float logprob = 0;
};

struct GenerationProfile {
  double ttft = 0;         // from the start of the request to its first token
  double media_time = 0;   // in an image or audio encoder; 0 for text
  double prompt_time = 0;  // in the steps that read the prompt
  size_t prompt_tokens = 0;
  size_t cached_tokens = 0;  // those of them that the prefix cache had
  double prefill_speed = 0;  // of the others
  double decode_time = 0;    // from the first token to the last
  size_t generated_tokens = 0;
  double decoding_speed = 0;  // of the tokens after the first
  double audio_duration = 0;  // of a recording that is transcribed
};

struct StepProfile {
  size_t sequences = 0;
  size_t prefill_tokens = 0;  // with those computed again after a preemption
  size_t decode_tokens = 0;
  size_t preemptions = 0;
  double schedule_time = 0;
  double model_time = 0;
  double sample_time = 0;
  double media_time = 0;  // in the encoder, before the model's step
};

// What one step added to one request. The views last until the next step.
struct CompletionDelta {
  RequestId request_id = 0;
  // Whole characters. Text that may yet become a stop string comes later, or never. Empty from EngineCore.
  std::string_view text;
  // In a chat, what is apart from the text.
  std::string_view reasoning;
  std::span<const ToolCallDelta> tool_calls;
  std::optional<TokenId> token_id;  // empty after an error, and when scoring
  // If asked for: this token's, then those of the likeliest in order.
  std::span<const TokenLogprob> logprobs;
  // When scoring: [rows, vocabulary], for the next tokens of the prompt.
  std::span<const float> prompt_logits;
  // In the only delta of an embedding request; its length is 1.
  std::span<const float> embedding;
  // In a transcription: the segments that this step completed, and the language once it is known.
  std::span<const TranscriptSegment> segments;
  std::string_view language;

  std::optional<FinishReason> finish_reason;  // set in a request's last delta
  std::string_view error;                     // for kError
  std::optional<ErrorKind> error_kind;        // likewise
  GenerationProfile profile;                  // so far
  const RanOn* ran_on = nullptr;              // so far; may be null for kError
};

struct CompletionOutput {
  std::string text;
  std::string reasoning;
  std::vector<ToolCall> tool_calls;
  std::vector<TokenId> token_ids;
  std::vector<std::vector<TokenLogprob>> logprobs;  // if asked for: for each token, as in CompletionDelta
  FinishReason finish_reason = FinishReason::kStop;
  std::string error;                        // for kError
  std::optional<ErrorKind> error_kind;      // likewise
  std::vector<TranscriptSegment> segments;  // of a transcription with times
  std::string language;                     // of a transcription
};

struct RequestOutput {
  std::vector<TokenId> prompt_token_ids;
  std::vector<CompletionOutput> outputs;  // one
  GenerationProfile profile;
  RanOn ran_on;
};

}  // namespace triga
