#include "engine/text_engine.h"

#include <utility>

#include "base/error.h"

namespace triga {
namespace {

EngineArgs with_tokenizer(EngineArgs args) {
  args.skip_tokenizer_init = false;
  return args;
}

}  // namespace

TextEngine::TextEngine(EngineArgs args) : core_(with_tokenizer(std::move(args))), planner_(core_.args()) {
  deltas_.reserve(core_.args().options.max_num_seqs);
  ended_.reserve(core_.args().options.max_num_seqs);
}

RequestId TextEngine::add(PlannedRequest request) {
  AnswerText text(planner_.tokenizer(), request);
  TokenPrompt prompt(request.prompt, std::move(request.pieces));
  const RequestId id = request.is_embedding ? core_.add_embedding(std::move(prompt), request.age)
                                            : core_.add_generation(std::move(prompt), request.params,
                                                                   {request.grammar}, request.age);
  requests_.emplace(id, Request{std::move(request.prompt), std::move(text)});
  return id;
}

void TextEngine::remove(RequestId id) {
  core_.remove(id);
  if (auto node = requests_.extract(id)) ended_.push_back(std::move(node));
}

std::span<const CompletionDelta> TextEngine::step() {
  deltas_.clear();
  ended_.clear();
  for (CompletionDelta delta : core_.step()) {
    Request& request = requests_.at(delta.request_id);
    try {
      request.text.add_to(delta);
    } catch (const std::exception& failure) {
      delta = {.request_id = delta.request_id,
               .finish_reason = FinishReason::kError,
               .error = request.error = failure.what(),
               .error_kind = kind_of(failure),
               .profile = delta.profile};
    }
    if (delta.finish_reason) remove(delta.request_id);
    deltas_.push_back(delta);
  }
  return deltas_;
}

std::span<const TokenId> TextEngine::prompt_token_ids(RequestId id) const {
  const auto found = requests_.find(id);
  if (found == requests_.end()) fail(ErrorKind::kNotFound, "there is no unfinished request {}", id);
  return found->second.prompt;
}

}  // namespace triga
