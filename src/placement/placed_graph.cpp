#include "placement/placed_graph.h"

#include <utility>

#include "base/error.h"

namespace triga {

PlacedGraph::PlacedGraph(Graph graph, std::unique_ptr<Device> device, const CompileOptions& options)
    : graph_(std::move(graph)), device_(std::move(device)), boundary_(graph_.nodes.size()) {
  for (const Node& node : graph_.nodes) {
    if (!device_->supports(node)) {
      fail(ErrorKind::kUnsupported, "{} cannot run {} ({})", device_->info().id, node.name, node.op_name());
    }
  }
  program_ = device_->compile(graph_, graph_.body(), options);
}

void PlacedGraph::run(const Batch& batch, const Buffer& workspace, const Buffer& kv_blocks,
                      KvFormat kv_format, float* result) {
  boundary_[graph_.result().node] = result;
  if (observer_ != nullptr) observer_->batch_started(batch, kv_format);
  program_->run(batch, {workspace, kv_blocks, kv_format, boundary_, observer_});
}

}  // namespace triga
