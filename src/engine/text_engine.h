// A TokenEngine with text on its way out: what LLMEngine and EngineThread share.
#pragma once

#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "engine/answer_text.h"
#include "engine/request_planner.h"
#include "engine/token_engine.h"
#include "engine/transcription.h"

namespace triga {

class TextEngine {
 public:
  explicit TextEngine(EngineArgs args);

  // It may be used on other threads while the engine runs.
  const RequestPlanner& planner() const { return planner_; }
  const TokenEngine& core() const { return core_; }

  RequestId add(PlannedRequest request);
  void remove(RequestId id);
  std::span<const CompletionDelta> step();

  std::span<const TokenId> prompt_token_ids(RequestId id) const;

 private:
  struct Request {
    std::vector<TokenId> prompt;
    std::optional<AnswerText> text;  // one of these two is set
    std::unique_ptr<Transcription> transcription;
    std::string error;
  };
  using Requests = std::unordered_map<RequestId, Request>;

  RequestId add_transcription(const PlannedRequest& request);
  // The id of the request that this one of the core's is a part of.
  RequestId owner_of(RequestId core_id) const;
  void add_text(Request& request, CompletionDelta& delta);

  TokenEngine core_;
  const RequestPlanner planner_;
  Requests requests_;
  // A transcription keeps the id of its first pass. This leads to it from the id of the current one.
  std::unordered_map<RequestId, RequestId> owners_;
  std::vector<Requests::node_type> ended_;  // kept until the next step, as deltas view their text
  std::vector<CompletionDelta> deltas_;
};

}  // namespace triga
