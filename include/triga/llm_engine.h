#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "triga/engine_args.h"
#include "triga/outputs.h"
#include "triga/prompt.h"
#include "triga/sampling_params.h"

namespace triga {

// An EngineCore with text on both sides, for callers that run their own loop. Requests may be added and
// aborted between any two steps. For one thread at a time.
class TRIGA_API LLMEngine {
 public:
  explicit LLMEngine(const EngineArgs& args);
  ~LLMEngine();
  LLMEngine(LLMEngine&&) noexcept;
  LLMEngine& operator=(LLMEngine&&) noexcept;

  // A request that is refused changes nothing.
  RequestId add_request(const Prompt& prompt, const SamplingParams& params = {});
  // For an embedding model. Its one delta brings the embedding.
  RequestId add_embedding_request(const Prompt& prompt);
  // No more deltas come for it. An id that has finished is ignored.
  void abort_request(RequestId id);

  // Runs the model once, and gives a delta for each request that got a token or ended.
  // A step that only decodes allocates nothing on the CPU device, unless it follows a grammar, calls a
  // tool or ends a transcript's segment.
  std::span<const CompletionDelta> step();

  bool has_unfinished_requests() const;
  const StepProfile& last_step_profile() const;
  // All of them, whenever no request is unfinished.
  size_t num_free_blocks() const;

  // Of an unfinished request.
  std::span<const TokenId> prompt_token_ids(RequestId id) const;

  // These two may be called on any thread, at any time.
  std::vector<TokenId> tokenize(const Prompt& prompt) const;
  std::string detokenize(std::span<const TokenId> ids, bool skip_special_tokens = false) const;

  const LLMOptions& options() const;  // with the sizes in effect
  RanOn ran_on() const;

 private:
  class TRIGA_HIDDEN Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace triga
