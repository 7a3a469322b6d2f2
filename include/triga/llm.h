// The way in. It brings all that a program needs, and docs/cpp-api.md is its manual.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "triga/error.h"
#include "triga/log.h"
#include "triga/options.h"
#include "triga/outputs.h"
#include "triga/prompt.h"
#include "triga/sampling_params.h"

namespace triga {

// Called on the generating thread for each token; request_id is the prompt's index in the batch. Returning
// false ends that answer. If it throws, the whole call ends and the LLM stays usable.
using CompletionStreamCallback = std::function<bool(const CompletionDelta& delta)>;

// A loaded model. Move-only, and for one thread at a time. Bad input throws Error.
class TRIGA_API LLM {
 public:
  explicit LLM(const std::string& model);
  LLM(const std::string& model, const ParallelConfig& parallel_config);
  explicit LLM(const LLMOptions& options);
  ~LLM();
  LLM(LLM&&) noexcept;
  LLM& operator=(LLM&&) noexcept;

  RequestOutput generate(const Prompt& prompt, const SamplingParams& params = {},
                         const CompletionStreamCallback& on_delta = {});

  // Runs the prompts together, and returns their outputs in the same order. If a prompt is refused, none
  // runs. One that fails later ends with kError, and the others go on.
  std::vector<RequestOutput> generate(std::span<const Prompt> prompts, const SamplingParams& params = {},
                                      const CompletionStreamCallback& on_delta = {});
  std::vector<RequestOutput> generate(const std::vector<std::string>& prompts,
                                      const SamplingParams& params = {},
                                      const CompletionStreamCallback& on_delta = {});

  RequestOutput chat(const std::vector<ChatMessage>& messages, const SamplingParams& params = {},
                     const CompletionStreamCallback& on_delta = {});

  // Of the last generate or chat that returned. For a batch, counts and speeds are totals.
  const GenerationProfile& last_generation_profile() const;

  const LLMOptions& options() const;  // with the sizes in effect

 private:
  class TRIGA_HIDDEN Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace triga
