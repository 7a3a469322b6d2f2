// Context binaries on the Hexagon NPU. They are compiled already, so this is no Device: it only runs them.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/qairt_graph.h"
#include "devices/device.h"

namespace triga::qairt {

// The ids in `ran_on`.
inline constexpr std::string_view kNpuId = "HTP0";
inline constexpr std::string_view kSimulatorId = "HTP-simulator";

// A graph with its tensors' memory. Its Npu outlives it.
class BoundGraph {
 public:
  virtual ~BoundGraph() = default;

  // Throws kDevice. Any thread may call it. Our side of it allocates nothing.
  virtual void run() = 0;
};

struct NpuRequest {
  std::vector<Binary> binaries;
  HtpSettings settings;
  std::optional<PowerMode> power_mode;  // the caller's
};

// Holds the binaries of one request.
class Npu {
 public:
  virtual ~Npu() = default;

  // Its power mode is set, and `software` says that it is the simulator.
  virtual const DeviceInfo& info() const = 0;

  // Host memory for each tensor, in the order of the graph's spec. It outlives the result.
  virtual std::unique_ptr<BoundGraph> bind(size_t binary, size_t graph, std::span<std::byte* const> inputs,
                                           std::span<std::byte* const> outputs) = 0;
};

}  // namespace triga::qairt
