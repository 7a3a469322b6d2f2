#include "engine/step_memory.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "engine/options.h"

namespace triga {
namespace {

Model& required(const std::shared_ptr<Model>& model, std::string_view part) {
  if (!model) fail(ErrorKind::kInvalidArgument, "a {} needs a model, and was given none", part);
  return *model;
}

}  // namespace

void ExclusivePart::check_made_for(const Model& model) const {
  if (model_.get() != &model) fail(ErrorKind::kInvalidArgument, "the {} was made for another model", name_);
}

ExclusivePart::Lease::Lease(std::shared_ptr<ExclusivePart> part) : part_(std::move(part)) {
  if (part_->held_.exchange(true))
    fail(ErrorKind::kInvalidArgument, "the {} is in use by another engine", part_->name_);
}

Workspace::Workspace(Model& owner, const LLMOptions& options, size_t step_tokens)
    : ExclusivePart(kName, owner),
      tokens(step_tokens),
      output_rows(std::min(tokens, max_output_rows(options))),
      overshoot(owner.two_way_tokens()),
      logits(logits_bytes(owner, output_rows + overshoot), "the logits") {}

std::shared_ptr<KVCache> make_kv_cache(const std::shared_ptr<Model>& model, const LLMOptions& options) {
  return required(model, KVCache::kName).make_kv_cache(checked(options), std::nullopt);
}

std::shared_ptr<Workspace> make_workspace(const std::shared_ptr<Model>& model, const LLMOptions& options) {
  return required(model, Workspace::kName).make_workspace(checked(options));
}

}  // namespace triga
