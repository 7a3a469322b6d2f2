#pragma once

#include <map>
#include <memory>
#include <optional>

#include "devices/device.h"
#include "placement/verify/activations.h"

namespace triga::verify {

// By node: the values that escape a segment, with the rows of one step.
using Results = std::map<size_t, Matrix>;

// Runs some nodes of a graph on a device, apart from the rest. The device and the graph outlive it.
class SegmentRunner {
 public:
  SegmentRunner(Device& device, const Graph& graph, Segment nodes, KvFormat kv_format,
                CompileOptions options = {})
      : device_(device), graph_(graph), nodes_(nodes), kv_format_(kv_format), options_(options) {}

  // `activations` has the values that enter, and the keys and values of each attention node. Empty if the
  // device refuses the step. Throws kOutOfMemory.
  std::optional<Results> run(const Activations& activations, const StepBatch& step);

 private:
  std::unique_ptr<KvStore> store_past(const Node& attention, const Activations& activations,
                                      const StepBatch& step);

  Device& device_;
  const Graph& graph_;
  Segment nodes_;
  KvFormat kv_format_;
  CompileOptions options_;
  std::unique_ptr<Program> program_;  // compiled for the first step that the device supports
};

}  // namespace triga::verify
