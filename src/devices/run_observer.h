#pragma once

#include <cstddef>
#include <optional>

#include "devices/kv_store.h"
#include "graph/batch.h"
#include "graph/graph.h"

namespace triga {

struct DeviceInfo;

// One call to an accelerator. Times are seconds, and empty where the device does not tell them.
struct CallReport {
  size_t submits = 0;
  size_t bytes_in = 0;  // from the host
  size_t bytes_out = 0;
  std::optional<double> quantize;
  std::optional<double> copy;
  std::optional<double> submit;
  std::optional<double> compute;
  std::optional<double> dequantize;
};

// Follows a run, on the thread that called it.
class RunObserver {
 public:
  virtual ~RunObserver() = default;

  // `graph` has the model's nodes in the order in which this batch runs them, and lasts until it is done.
  virtual void batch_started(const Graph& graph, const Batch& batch, KvFormat kv_format) = 0;
  // The results of `nodes` are complete. They are several if the device fused them or was sent them as one.
  // `call` is null on the host.
  virtual void step_finished(const DeviceInfo& device, Segment nodes, const CallReport* call) = 0;
};

}  // namespace triga
