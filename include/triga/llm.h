// The way in. It brings all that a program needs, and docs/cpp-api.md is its manual.
#pragma once

#include <concepts>
#include <cstddef>
#include <functional>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "triga/error.h"
#include "triga/log.h"
#include "triga/options.h"
#include "triga/outputs.h"
#include "triga/prompt.h"
#include "triga/sampling_params.h"

namespace triga {

// Any callable that takes a CompletionDelta. It is called on the generating thread for each token, with
// request_id as the prompt's index in the batch. It may return a bool, and false ends that answer. If it
// throws, the whole call ends and the LLM stays usable.
class CompletionStreamCallback {
 public:
  CompletionStreamCallback() = default;
  CompletionStreamCallback(std::nullptr_t) {}

  template <std::invocable<const CompletionDelta&> Function>
    requires(!std::same_as<Function, CompletionStreamCallback>)
  CompletionStreamCallback(Function function)
      : function_(Stored<std::invoke_result_t<Function&, const CompletionDelta&>>(std::move(function))) {}

  // Whether the answer is to go on.
  bool operator()(const CompletionDelta& delta) const {
    if (const auto* deciding = std::get_if<Stored<bool>>(&function_)) return !*deciding || (*deciding)(delta);
    if (const auto& watching = std::get<Stored<void>>(function_)) watching(delta);
    return true;
  }

 private:
  template <class Result>
  using Stored =
      std::function<std::conditional_t<std::is_void_v<Result>, void, bool>(const CompletionDelta&)>;

  std::variant<Stored<void>, Stored<bool>> function_;
};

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
  std::vector<RequestOutput> generate(std::initializer_list<Prompt> prompts,
                                      const SamplingParams& params = {},
                                      const CompletionStreamCallback& on_delta = {});

  RequestOutput chat(const std::vector<ChatMessage>& messages, const SamplingParams& params = {},
                     const CompletionStreamCallback& on_delta = {});

  // For an embedding model: a vector of length 1 for each prompt.
  std::vector<std::vector<float>> embed(const std::vector<Prompt>& prompts);

  // Of the last generate or chat that returned. For a batch, counts and speeds are totals.
  const GenerationProfile& last_generation_profile() const;

  const LLMOptions& options() const;  // with the sizes in effect

 private:
  class TRIGA_HIDDEN Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace triga
