#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "triga/engine_args.h"
#include "triga/outputs.h"
#include "triga/sampling_params.h"

namespace triga {

// The loop on token ids: schedule, run, sample. For one thread at a time.
class TRIGA_API EngineCore {
 public:
  explicit EngineCore(const EngineArgs& args);
  ~EngineCore();
  EngineCore(EngineCore&&) noexcept;
  EngineCore& operator=(EngineCore&&) noexcept;

  // A request that is refused changes nothing. Stop strings and schemas are refused here, as they need text.
  RequestId add_request(std::vector<TokenId> prompt, const SamplingParams& params = {});
  // Generates nothing. Its deltas bring the logits of every token of the prompt, in order.
  RequestId add_scoring_request(std::vector<TokenId> prompt);
  // For an embedding model. Its one delta brings the embedding.
  RequestId add_embedding_request(std::vector<TokenId> prompt);
  // No more deltas come for it. An id that has finished is ignored.
  void abort_request(RequestId id);

  // Runs the model once. A step that only decodes allocates nothing on the CPU device.
  std::span<const CompletionDelta> step();

  bool has_unfinished_requests() const;
  const StepProfile& last_step_profile() const;
  size_t num_free_blocks() const;

  const LLMOptions& options() const;  // with the sizes in effect
  size_t vocab_size() const;
  RanOn ran_on() const;

 private:
  class TRIGA_HIDDEN Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace triga
