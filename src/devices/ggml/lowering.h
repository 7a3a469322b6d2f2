// Writes our nodes as ggml's ops, for one shape of batch. docs/ggml.md lists which ops each becomes.
#pragma once

#include <map>
#include <unordered_set>
#include <vector>

#include "devices/ggml/attention_layout.h"
#include "devices/ggml/kv_pool.h"
#include "devices/ggml/weight_store.h"

namespace triga::bridge {

struct StepShape {
  size_t tokens = 0;
  size_t outputs = 0;
  std::vector<AttentionLayout> layouts;  // one for each kind of attention in the segment
  std::vector<SequenceRun> runs;         // empty if no node of the segment has state or attends densely
  std::vector<uint64_t>
      pools;  // the serial of each attention node's, and then of each other node's that has one
  bool axes_differ = false;  // in the position of any row

  bool operator==(const StepShape&) const = default;
};

// Something that the host writes before each run.
struct Feed {
  enum Kind {
    kValue,
    kTokenIds,
    kPositions,
    kAxisPositions,
    kOutputRows,
    kMergedRows,
    kNewSlots,
    kGatheredSlots,
    kMask,
    kStatesFrom,
    kStatesTo
  };

  Kind kind;
  size_t index = 0;  // of a value's node, an axis, a layout or a run; or of the first of merged rows
  size_t group = 0;  // in that layout; or how many merged rows

  auto operator<=>(const Feed&) const = default;
};

// Where a node keeps its past, if it has one.
struct NodeStores {
  KvTensors kv;
  size_t layout = 0;
  ggml_tensor* state = nullptr;
};

class Lowering {
 public:
  // The tensors are made in `arena`.
  Lowering(const Accelerator& device, const Graph& graph, const StepShape& shape, TensorArena& arena)
      : device_(device), graph_(graph), shape_(shape), arena_(arena) {}

  // False if the device refuses one of its ops. An input that was not added is fed from the host.
  [[nodiscard]] bool add(Value value, const NodeConstants& constants, const NodeStores& stores);

  // The tensor of an added node, which is then computed and kept for the host. It starts with the node's
  // value, and may hold more. Null if it has no rows.
  ggml_tensor* keep(Value value);

  // What to compute, in order, each after whatever it needs. Most nodes are left to be pulled in by a reader,
  // which puts together the ops that back ends fuse.
  const std::vector<ggml_tensor*>& roots() const { return roots_; }
  const std::map<Feed, ggml_tensor*>& feeds() const { return feeds_; }

 private:
  friend class AttentionLowering;
  friend class DenseAttentionLowering;
  friend class RecurrentLowering;

  ggml_context* context() { return arena_.get(); }
  size_t rows(const Node& node) const { return node.rows == Rows::kTokens ? shape_.tokens : shape_.outputs; }

  ggml_tensor* lower(const Node& node, const NodeConstants& constants, const NodeStores& stores);
  ggml_tensor* layer_norm(const Node& node, const NodeConstants& constants);
  ggml_tensor* rope(const Node& node, const NodeConstants& constants);
  ggml_tensor* mix_experts(const Node& node, const NodeConstants& constants);
  ggml_tensor* slice(const Node& node);
  ggml_tensor* concat(const Node& node);
  ggml_tensor* merge_rows(const Node& node);

  ggml_tensor* feed(const Feed& what, ggml_type type, size_t size, size_t rows = 1, size_t sequences = 1);
  ggml_tensor* tensor_of(Value value);           // dense, in whatever shape it was made
  ggml_tensor* matrix(Value value);              // {width, rows}
  ggml_tensor* split(Value value, size_t size);  // {size, width / size, rows}

  // These make their ops for `node`.
  ggml_tensor* aligned(ggml_tensor* view, const Node& node);  // itself, or a copy
  // One below the other, or along axis 0 side by side.
  ggml_tensor* join(std::span<ggml_tensor* const> results, const Node& node, int axis = 1);
  // {head_dim, rows, heads, sequences}
  ggml_tensor* by_head(Value value, size_t head_dim, const SequenceRun& run, const Node& node);
  bool is_aligned(size_t offset) const;

  // Whether the device takes the tensor's op, and each that leads to it.
  bool accepts(const ggml_tensor* tensor);

  const Accelerator& device_;
  const Graph& graph_;
  const StepShape& shape_;
  TensorArena& arena_;
  std::map<size_t, ggml_tensor*> values_;  // by node
  std::map<Feed, ggml_tensor*> feeds_;
  std::vector<ggml_tensor*> roots_;
  std::unordered_set<const ggml_tensor*> accepted_;
};

}  // namespace triga::bridge
