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
  if (request.transcription) return add_transcription(request);
  AnswerText text(planner_.tokenizer(), request);
  TokenPrompt prompt(request.prompt, std::move(request.pieces));
  const RequestId id = request.is_embedding ? core_.add_embedding(std::move(prompt), request.age)
                                            : core_.add_generation(std::move(prompt), request.params,
                                                                   {request.grammar}, request.age);
  requests_.emplace(id, Request{std::move(request.prompt), std::move(text)});
  return id;
}

RequestId TextEngine::add_transcription(const PlannedRequest& request) {
  auto transcription = std::make_unique<Transcription>(core_, request);
  const RequestId id = transcription->pass_id();
  requests_.emplace(
      id, Request{.prompt = request.transcription->prompt, .transcription = std::move(transcription)});
  return id;
}

void TextEngine::remove(RequestId id) {
  auto node = requests_.extract(id);
  if (!node) return;
  const auto& transcription = node.mapped().transcription;
  const RequestId core_id = transcription ? transcription->pass_id() : id;
  core_.remove(core_id);
  owners_.erase(core_id);
  ended_.push_back(std::move(node));
}

RequestId TextEngine::owner_of(RequestId core_id) const {
  const auto found = owners_.find(core_id);
  return found == owners_.end() ? core_id : found->second;
}

void TextEngine::add_text(Request& request, CompletionDelta& delta) {
  if (request.text) return request.text->add_to(delta);
  const RequestId pass_id = request.transcription->pass_id();
  request.transcription->add_to(delta);
  if (request.transcription->pass_id() == pass_id) return;
  owners_.erase(pass_id);
  owners_.emplace(request.transcription->pass_id(), delta.request_id);
}

std::span<const CompletionDelta> TextEngine::step() {
  deltas_.clear();
  ended_.clear();
  for (CompletionDelta delta : core_.step()) {
    delta.request_id = owner_of(delta.request_id);
    Request& request = requests_.at(delta.request_id);
    try {
      add_text(request, delta);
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
