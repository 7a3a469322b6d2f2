// An accelerator made of the reference, which rounds as it declares and goes wrong as a test tells it to.
#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "devices/device.h"
#include "devices/reference/reference_device.h"
#include "placement/verify/supervisor.h"

namespace triga::test {

// A node's result, just computed.
struct Computed {
  const Graph& graph;
  size_t index;
  Segment call;  // all the nodes that were sent with it
  bool fused;
  const Batch& batch;
  std::span<float> values;

  const Node& node() const { return graph.nodes[index]; }
  bool is(std::string_view op) const { return node().op_name() == op; }
  size_t rows() const { return values.size() / node().width; }
  // Whether it is fused with the node before it, which it reads and which is of this op.
  bool absorbs(std::string_view op) const;
  // Makes each value that much too large or too small.
  void perturb(float error) const;
};

struct Faults {
  std::function<void(const Computed&)> on_device;
  std::function<void(const Computed&)> on_read;  // of the copy that the host gets
  std::function<void(const Node&, BatchSequence&)> misreads;
  std::function<void(Op&)> misreads_op;
  std::function<void(const Node&, std::span<float>)> on_state;  // that a sequence has just left
  Arithmetic declared;                                          // for linears and experts
  Precision actual_inputs = declared.inputs;
  Precision declared_state = Precision::kF32;  // for all that a node with state reads, holds and gives
  Precision actual_state = declared_state;
  std::function<bool(const Node&, size_t rows)> refuses;
};

inline bool multiplies(const Node& node) { return !node.inputs.empty() && !node.weights().empty(); }

class FaultyDevice final : public Device {
 public:
  explicit FaultyDevice(Faults faults) : faults_(std::move(faults)) {}

  const DeviceInfo& info() const override { return info_; }
  bool supports(const Graph& graph, Value node, const NodeUse& use) const override {
    return !faults_.refuses || !faults_.refuses(graph[node], use.rows);
  }
  Arithmetic arithmetic(const Node& node, const NodeUse&) const override {
    if (node.state()) return {.inputs = faults_.declared_state, .sums = faults_.declared_state};
    return multiplies(node) ? faults_.declared : Arithmetic{};
  }
  size_t free_memory() const override { return size_t{1} << 32; }
  std::unique_ptr<KvStore> make_kv_store(std::span<const op::PagedAttention> parts, KvFormat format,
                                         size_t blocks) override {
    return reference_->make_kv_store(parts, format, blocks);
  }
  std::unique_ptr<StateStore> make_state_store(std::span<const StatePart> parts, size_t slots) override {
    return reference_->make_state_store(parts, slots);
  }
  std::unique_ptr<Program> compile(const Graph& graph, Segment segment,
                                   const CompileOptions& options) override;

 private:
  Faults faults_;
  DeviceInfo info_{"FAULTY0", "npu", "a test's device"};
  std::unique_ptr<Device> reference_ = make_reference_device();
};

// A whole check, in this process.
verify::Report check(Device& device, const Graph& graph, const verify::Settings& settings);

}  // namespace triga::test
