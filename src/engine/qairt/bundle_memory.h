// The KV cache and the workspace of a BundleModel.
#pragma once

#include <map>
#include <tuple>

#include "engine/qairt/bundle_model.h"
#include "engine/qairt/host_cache.h"
#include "engine/step_memory.h"

namespace triga::qairt {

// To the scheduler each token is a block, so that the next prompt goes on at the very token where it differs.
class BundleCache final : public KVCache {
 public:
  BundleCache(BundleModel& owner, const LLMOptions& options);

  HostCache& entries() { return entries_; }

  const CachePlan& plan() const override { return plan_; }
  const KvCosts& costs() const override { return costs_; }
  size_t block_tokens() const override { return 1; }
  std::string_view dtype_name() const override { return dtype_name_; }

 private:
  HostCache entries_;
  CachePlan plan_;
  KvCosts costs_;
  std::string_view dtype_name_;
};

// Where the graphs' tensors lie, but for the past keys and values. Only one size of graph runs at a time, so
// a tensor has one place in all of them.
class TensorPlaces {
 public:
  explicit TensorPlaces(const Bundle& bundle);

  size_t bytes() const { return bytes_; }
  size_t offset(size_t shard, const TensorSpec& tensor, bool is_output) const {
    return offsets_.at({shard, is_output, tensor.role, tensor.layer});
  }

 private:
  std::map<std::tuple<size_t, bool, Role, size_t>, size_t> offsets_;
  size_t bytes_ = 0;
};

class BundleWorkspace final : public Workspace {
 public:
  BundleWorkspace(BundleModel& owner, const LLMOptions& options);

  size_t bytes() const override { return tensors.size() + logits.size(); }

  const TensorPlaces places;
  const Pages tensors;
};

// The most that a loaded bundle and one engine hold, but for the mapped table of embeddings.
size_t most_bytes(const Bundle& bundle, const LLMOptions& options);

}  // namespace triga::qairt
