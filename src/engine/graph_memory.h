// The KV cache and the workspace of a GraphModel.
#pragma once

#include "engine/graph_model.h"
#include "engine/step_memory.h"

namespace triga {

class PagedCache final : public KVCache {
 public:
  // As Model::make_kv_cache.
  PagedCache(GraphModel& owner, const LLMOptions& options, const std::optional<CachePlan>& share);

  PlacedKv& stores() const { return *stores_; }

  const CachePlan& plan() const override { return plan_; }
  const KvCosts& costs() const override { return costs_; }
  size_t block_tokens() const override { return stores_->format().block_tokens; }
  std::string_view dtype_name() const override { return name(stores_->format().dtype); }

 private:
  std::unique_ptr<PlacedKv> stores_;
  CachePlan plan_;
  KvCosts costs_;
};

class GraphWorkspace final : public Workspace {
 public:
  // As Model::make_workspace.
  GraphWorkspace(GraphModel& owner, const LLMOptions& options);

  size_t bytes() const override { return values.pages->size() + logits.size() + inputs.size(); }

  StepWorkspace values;
  const Pages inputs;  // for each Input node, [tokens + overshoot, hidden] of f32
};

}  // namespace triga
