// All that a request needs before an engine takes it: checks, rendering, tokenizing and compiling a grammar.
// These can take long, so a server does them away from the thread that runs the model.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "base/stopwatch.h"
#include "engine/prompt_encoder.h"
#include "text/reply/chat_planner.h"
#include "triga/engine_args.h"
#include "triga/sampling_params.h"

namespace triga {

struct TranscriptionPlan;

// An engine refuses none of these. For several answers to one prompt, copy it and change the seed.
struct PlannedRequest {
  std::vector<TokenId> prompt;
  bool is_embedding = false;
  SamplingParams params;
  std::shared_ptr<const grammar::Grammar> grammar;    // null if the answer is free
  std::shared_ptr<const reply::Format> reply_format;  // null unless it is a chat
  Stopwatch age;
  std::vector<PromptPiece> pieces;
  std::shared_ptr<const TranscriptionPlan> transcription;  // in place of a prompt, for a speech model
};

// Any number of threads may plan at once. Each needs 1 MiB of stack.
class RequestPlanner {
 public:
  // `args` is completed, with a tokenizer.
  explicit RequestPlanner(const EngineArgs& args);

  // Both throw for all that is wrong with the request, or that this model cannot do.
  PlannedRequest plan(const PromptForm& prompt, SamplingParams params) const;
  PlannedRequest plan_embedding(const PromptForm& prompt) const;

  // The ids that plan() gives the prompt, even if they are too many for the context.
  std::vector<TokenId> tokenize(const PromptForm& prompt) const;

  const Tokenizer& tokenizer() const { return encoder_.tokenizer(); }

 private:
  PlannedRequest encode(const PromptForm& prompt, const Json* schema, size_t context) const;
  std::shared_ptr<const grammar::TokenTable> token_table() const;

  std::shared_ptr<const Model> model_;
  size_t context_;
  PromptEncoder encoder_;
  std::optional<reply::ChatPlanner> chat_planner_;  // empty with no usable template
  mutable std::mutex token_table_mutex_;
  mutable std::shared_ptr<const grammar::TokenTable> token_table_;
};

}  // namespace triga
