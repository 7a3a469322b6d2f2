#include "placement/detour.h"

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "placement/unseat.h"

namespace triga {
namespace {

// Such as the same projection of another layer.
bool alike(const Graph& graph, const Node& a, const Node& b) {
  const auto format = [](const Node& node) {
    return node.weight() != nullptr ? node.weight()->dtype : DType::kF32;
  };
  const auto width = [&](Value input) { return graph[input].width; };
  return a.op.index() == b.op.index() && a.rows == b.rows && a.width == b.width && format(a) == format(b) &&
         std::ranges::equal(a.inputs, b.inputs, {}, width, width);
}

}  // namespace

Assignment around_refusal(const Graph& graph, const Placement& placement, Assignment assignment,
                          size_t refused, const Batch& batch, KvFormat kv_format) {
  const size_t seat = assignment[refused].device;
  TRIGA_CHECK(seat != kHost);
  const Device& device = *placement.devices[seat].device;
  const Node& example = graph.nodes[refused];
  if (placement.batch_invariant) {
    fail(ErrorKind::kUnsupported,
         "{} refuses {} ({}) in a step of {} tokens, and batch-invariant results let no other device run it",
         device.info().id, example.name, example.op_name(), batch.tokens());
  }
  const size_t moved = unseat(assignment, Reason::kRefused, [&](size_t node, size_t on) {
    if (on != seat) return false;
    const size_t rows = batch.count(graph.nodes[node].rows);
    return alike(graph, graph.nodes[node], example) ||
           (rows != 0 && !device.supports(graph, {node}, {rows, kv_format}));
  });
  log_info(
      "{} refuses {} ({}) in a step of {} tokens. In the steps that it refuses, {} such nodes run on the "
      "CPU.",
      device.info().id, example.name, example.op_name(), batch.tokens(), moved);
  return assignment;
}

Assignment around_shortage(const Graph& graph, const Placement& placement, Assignment assignment,
                           const DeviceFailure& shortage) {
  if (placement.batch_invariant) throw Error(shortage);
  const size_t seat = shortage.device();
  size_t moved = unseat(assignment, Reason::kNoRoom, [&](size_t node, size_t on) {
    const Op& op = graph.nodes[node].op;
    return on == seat &&
           (std::holds_alternative<op::PagedAttention>(op) || std::holds_alternative<op::DenseAttention>(op));
  });
  if (moved == 0) moved = unseat(assignment, Reason::kNoRoom, [&](size_t, size_t on) { return on == seat; });
  if (moved == 0) throw Error(shortage);
  log_warning("{}. In such steps, {} of {}'s nodes run on the CPU.{}", shortage.what(), moved,
              placement.devices[seat].device->info().id,
              placement.steps_are_long() ? "" : " Shorter ones (--max-batch-tokens) need less.");
  return assignment;
}

}  // namespace triga
