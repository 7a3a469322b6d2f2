// The memory that steps write: the parts of an engine that cannot be shared.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string_view>

#include "engine/cache_plan.h"
#include "engine/model.h"
#include "platform/pages.h"

namespace triga {

// Memory made for one model, which one runner at a time may hold.
class ExclusivePart {
 public:
  // Holds the part for as long as it lives.
  class Lease {
   public:
    explicit Lease(std::shared_ptr<ExclusivePart> part);
    ~Lease() { part_->held_ = false; }
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;

   private:
    std::shared_ptr<ExclusivePart> part_;
  };

  ExclusivePart(std::string_view name, std::shared_ptr<Model> model);

  const std::shared_ptr<Model>& model() const { return model_; }
  void check_made_for(const Model& model) const;

 private:
  std::string_view name_;
  std::shared_ptr<Model> model_;  // keeps alive the devices that the memory is on
  std::atomic<bool> held_ = false;
};

class KVCache : public ExclusivePart {
 public:
  // The options are checked ones. With a `share`, which has allowed for the other users of the host's memory,
  // it has no more blocks and sequences than that.
  KVCache(std::shared_ptr<Model> owner, const LLMOptions& options,
          const std::optional<CachePlan>& share = {});

  KvFormat format() const { return stores_->format(); }
  PlacedKv& stores() const { return *stores_; }
  const CachePlan& plan() const { return plan_; }
  const KvCosts& costs() const { return costs_; }  // on all devices together

 private:
  std::unique_ptr<PlacedKv> stores_;
  CachePlan plan_;
  KvCosts costs_;
};

class Workspace : public ExclusivePart {
 public:
  // The options are checked ones.
  Workspace(std::shared_ptr<Model> owner, const LLMOptions& options);

  size_t bytes() const { return values.pages->size() + logits.size() + inputs.size(); }

  const size_t tokens;       // the budget of a step
  const size_t output_rows;  // likewise
  const size_t overshoot;    // how far a step may pass both, to take all of a span that attends both ways
  StepWorkspace values;
  const Pages logits;  // [output_rows + overshoot, Model::row_size()] of f32
  const Pages inputs;  // for each Input node, [tokens + overshoot, hidden] of f32
};

}  // namespace triga
