// What the devices that compute in the process's own memory have in common.
#pragma once

#include "devices/device.h"
#include "graph/memory_plan.h"

namespace triga {

class HostDevice : public Device {
 public:
  explicit HostDevice(DeviceInfo info);

  const DeviceInfo& info() const final { return info_; }
  size_t free_memory() const final;
  std::unique_ptr<Buffer> allocate(size_t bytes, std::string_view purpose) final;

 private:
  DeviceInfo info_;
};

// A value during one step: [rows, width], dense.
struct HostMatrix {
  float* data;
  size_t rows;
  size_t width;

  float* row(size_t index) const { return data + index * width; }
};

// Finds each value of one step, in the workspace or at the segment's boundary.
class HostValues {
 public:
  HostValues(const Graph& graph, const MemoryPlan& plan, const Batch& batch, const StepMemory& memory)
      : graph_(graph), plan_(plan), batch_(batch), memory_(memory) {}

  // The start of the workspace, which the values take.
  static size_t bytes(const MemoryPlan& plan, size_t tokens) { return plan.size * tokens * sizeof(float); }

  HostMatrix operator[](Value value) const;

 private:
  const Graph& graph_;
  const MemoryPlan& plan_;
  const Batch& batch_;
  const StepMemory& memory_;
};

}  // namespace triga
