// The memory that steps write: the parts of an engine that cannot be shared.
#pragma once

#include <atomic>
#include <memory>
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

  ExclusivePart(std::string_view name, Model& owner) : name_(name), model_(owner.shared_from_this()) {}
  virtual ~ExclusivePart() = default;

  const std::shared_ptr<Model>& model() const { return model_; }
  void check_made_for(const Model& model) const;

 private:
  std::string_view name_;
  std::shared_ptr<Model> model_;  // keeps alive the devices that the memory is on
  std::atomic<bool> held_ = false;
};

class KVCache : public ExclusivePart {
 public:
  static constexpr std::string_view kName = "KV cache";

  explicit KVCache(Model& owner) : ExclusivePart(kName, owner) {}

  virtual const CachePlan& plan() const = 0;
  virtual const KvCosts& costs() const = 0;  // on all devices together
  virtual size_t block_tokens() const = 0;
  virtual std::string_view dtype_name() const = 0;
};

class Workspace : public ExclusivePart {
 public:
  static constexpr std::string_view kName = "workspace";

  // The options are checked ones.
  Workspace(Model& owner, const LLMOptions& options, size_t step_tokens);

  virtual size_t bytes() const = 0;

  const size_t tokens;       // the budget of a step
  const size_t output_rows;  // likewise
  const size_t overshoot;    // how far a step may pass both, to take all of a span that attends both ways
  const Pages logits;        // [output_rows + overshoot, Model::row_size()] of f32
};

inline size_t logits_bytes(const Model& model, size_t rows) {
  return rows * model.row_size() * sizeof(float);
}

}  // namespace triga
