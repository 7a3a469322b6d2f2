#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "devices/device.h"

namespace triga {

// A graph with no Input nodes, compiled for the device that runs it.
class PlacedGraph {
 public:
  // Throws, naming the node, if the device cannot run one.
  PlacedGraph(Graph graph, std::unique_ptr<Device> device, const CompileOptions& options = {});
  PlacedGraph(const PlacedGraph&) = delete;  // the program refers to the graph
  PlacedGraph& operator=(const PlacedGraph&) = delete;

  const Graph& graph() const { return graph_; }
  Device& device() const { return *device_; }

  size_t workspace_bytes(size_t tokens) const { return program_->workspace_bytes(tokens); }
  size_t kv_block_bytes(KvFormat format) const { return program_->kv_block_bytes(format); }

  // Each device's id, and the share of the nodes that it runs.
  std::map<std::string, double> ran_on() const { return {{device_->info().id, 1.0}}; }

  // It is told of every run from now on; nullptr ends that.
  void set_observer(RunObserver* observer) { observer_ = observer; }

  // result: host memory for the graph's result.
  void run(const Batch& batch, const Buffer& workspace, const Buffer& kv_blocks, KvFormat kv_format,
           float* result);

 private:
  Graph graph_;
  std::unique_ptr<Device> device_;
  std::unique_ptr<Program> program_;
  std::vector<float*> boundary_;
  RunObserver* observer_ = nullptr;
};

}  // namespace triga
