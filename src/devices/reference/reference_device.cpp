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

  void run(const Batch& batch, const StepMemory& memory) override {
    const HostValues values(graph_, plan_, batch, memory);
    for (size_t node = segment_.begin; node < segment_.end; ++node) {
      reference::evaluate(graph_, {node}, batch, values);
      if (memory.observer != nullptr) memory.observer->step_finished(device_, {node, node + 1}, nullptr);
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

  Arithmetic arithmetic(const Node&, const NodeUse&) const override { return {}; }

  std::unique_ptr<KvStore> make_kv_store(std::span<const op::PagedAttention> parts, KvFormat format,
                                         size_t blocks) override {
    return std::make_unique<reference::ReferenceKvStore>(*this, parts, format, blocks);
  }

  std::unique_ptr<Program> compile(const Graph& graph, Segment segment, const CompileOptions&) override {
    return std::make_unique<ReferenceProgram>(info(), graph, segment);
  }
};

}  // namespace

std::unique_ptr<Device> make_reference_device() { return std::make_unique<ReferenceDevice>(); }

}  // namespace triga
