// A segment on a ggml device. ggml's graphs have fixed shapes, so it keeps one for each recent shape of
// batch.
#pragma once

#include <list>
#include <optional>
#include <utility>
#include <vector>

#include "devices/ggml/lowering.h"
#include "devices/ggml/state_pool.h"
#include "devices/ggml/stream.h"

namespace triga::bridge {

class SegmentProgram final : public Program {
 public:
  SegmentProgram(Accelerator& device, Stream& stream, const Graph& graph, Segment segment,
                 SegmentConstants constants, const CompileOptions& options);

  bool reads(Value input) const override;
  std::optional<Value> refused_node(const Batch& batch, const StepMemory& memory) override;
  void run(const Batch& batch, const StepMemory& memory) override;

 private:
  struct AttentionNode {
    size_t node;
    const op::PagedAttention* op;
    KvPool* pool = nullptr;  // these two are of the step in hand
    size_t layout = 0;
  };

  struct RecurrentNode {
    size_t node;
    StatePart part;
    StatePool* pool = nullptr;  // of the step in hand
  };

  struct Built {
    StepShape shape;
    std::optional<Value> refused;
    OpGraph graph;
    std::map<Feed, ggml_tensor*> feeds;
    std::vector<std::pair<size_t, ggml_tensor*>> results;  // with their nodes
  };

  Built& graph_for(const Batch& batch, const StepMemory& memory);
  void find_shape(const Batch& batch, const StepMemory& memory);
  void find_runs(const Batch& batch);
  NodeStores stores_of(size_t node) const;
  Built build() const;

  void prepare_pools(const Batch& batch);
  const void* contents(const Feed& feed, size_t count, const Batch& batch, const StepMemory& memory);
  CallReport call(Built& built, const Batch& batch, const StepMemory& memory);

  Accelerator& device_;
  Stream& stream_;
  const Graph& graph_;
  Segment segment_;
  SegmentConstants constants_;
  CompileOptions options_;
  std::vector<AttentionNode> attention_;
  std::vector<RecurrentNode> recurrent_;
  bool attends_densely_ = false;
  StepShape shape_;         // of the step in hand
  std::list<Built> built_;  // the last used first

  std::vector<int64_t> new_slots_;
  std::vector<int32_t> indices_;
  std::vector<uint16_t> mask_;
};

}  // namespace triga::bridge
