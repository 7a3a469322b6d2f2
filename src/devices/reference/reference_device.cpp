#include "devices/reference/reference_device.h"

#include <vector>

#include "devices/host_device.h"
#include "devices/reference/reference_ops.h"

namespace triga {
namespace {

class ReferenceProgram final : public Program {
 public:
  ReferenceProgram(const DeviceInfo& device, const Graph& graph, Segment segment)
      : device_(device), graph_(graph), segment_(segment) {
    std::vector<Segment> steps;
    for (size_t node = segment.begin; node < segment.end; ++node) steps.push_back({node, node + 1});
    plan_ = plan_memory(graph, steps);
  }

  size_t workspace_bytes(size_t tokens) const override { return HostValues::bytes(plan_, tokens); }

  size_t kv_block_bytes(KvFormat format) const override {
    size_t bytes = 0;
    for (size_t node = segment_.begin; node < segment_.end; ++node) {
      bytes += reference::kv_block_bytes(graph_.nodes[node], format);
    }
    return bytes;
  }

  void run(const Batch& batch, const StepMemory& memory) override {
    const HostValues values(graph_, plan_, batch, memory);
    reference::KvLayer kv{memory.kv_blocks.bytes().data(), kv_block_bytes(memory.kv_format),
                          memory.kv_format};
    for (size_t node = segment_.begin; node < segment_.end; ++node) {
      reference::evaluate(graph_, {node}, batch, values, kv);
      kv.first_block += reference::kv_block_bytes(graph_.nodes[node], kv.format);
      if (memory.observer != nullptr) memory.observer->step_finished(device_, {node, node + 1});
    }
  }

 private:
  const DeviceInfo& device_;
  const Graph& graph_;
  Segment segment_;
  MemoryPlan plan_;
};

class ReferenceDevice final : public HostDevice {
 public:
  ReferenceDevice()
      : HostDevice(
            {"REFERENCE", "reference", "plain scalar code with sums in double; slow", true, "scalar"}) {}

  bool supports(const Node& node) const override { return !std::holds_alternative<op::Input>(node.op); }

  std::unique_ptr<Program> compile(const Graph& graph, Segment segment, const CompileOptions&) override {
    return std::make_unique<ReferenceProgram>(info(), graph, segment);
  }
};

}  // namespace

std::unique_ptr<Device> make_reference_device() { return std::make_unique<ReferenceDevice>(); }

}  // namespace triga
