#include "placement/route.h"

#include <algorithm>
#include <utility>

#include "base/arithmetic.h"
#include "base/error.h"
#include "placement/device_failure.h"
#include "placement/schedule.h"

namespace triga {
namespace {

size_t handed_on_bytes(const MemoryPlan& plan, size_t tokens) {
  return round_up(plan.size * tokens * sizeof(float), 4 * kKiB);
}

}  // namespace

Route::Route(const Graph& graph, const Placement& placement, Assignment assignment)
    : assignment_(std::move(assignment)),
      order_(schedule(graph, assignment_)),
      graph_(reordered(graph, order_)),
      node_counts_(placement.devices.size()),
      kv_devices_(graph.kv_parts().size()),
      state_devices_(graph.state_parts().size()),
      boundary_(graph.nodes.size()) {
  const std::vector<Segment> runs = cut_by_device(order_, assignment_, graph.body().begin);
  handed_on_ = plan_memory(graph_, runs);
  const CompileOptions options = placement.compile_options();
  for (const Segment nodes : runs) {
    const size_t device = assignment_[order_[nodes.begin]].device;
    legs_.push_back({device, nodes, placement.devices[device].device->compile(graph_, nodes, options)});
    node_counts_[device] += nodes.size();
  }
  for (size_t node = 0; node < graph.nodes.size(); ++node) {
    if (const auto* attention = std::get_if<op::PagedAttention>(&graph.nodes[node].op))
      kv_devices_[attention->part] = assignment_[node].device;
    if (const auto state = graph.nodes[node].state()) state_devices_[state->part] = assignment_[node].device;
  }
}

size_t Route::workspace_bytes(size_t tokens) const {
  size_t most = 0;
  for (const Leg& leg : legs_) most = std::max(most, leg.program->workspace_bytes(tokens));
  return handed_on_bytes(handed_on_, tokens) + most;
}

std::optional<size_t> Route::refused_node(const Batch& batch, const Stores& stores) const {
  const StepMemory memory{.kv = stores.kv, .state = stores.state};
  for (const Leg& leg : legs_) {
    const auto refused = on_device(leg.device, [&] { return leg.program->refused_node(batch, memory); });
    if (refused) return order_[refused->node];
  }
  return std::nullopt;
}

void Route::run(const Batch& batch, std::span<std::byte> workspace, const Stores& stores, float* result,
                std::span<Draw> draws, RunObserver* observer) {
  TRIGA_CHECK(batch.inputs.size() == legs_.front().nodes.begin);
  std::ranges::copy(batch.inputs, boundary_.begin());
  auto* values = reinterpret_cast<float*>(workspace.data());
  for (size_t node = 0; legs_.size() > 1 && node < boundary_.size(); ++node) {
    if (const auto& offset = handed_on_.offsets[node]) boundary_[node] = values + *offset * batch.tokens();
  }
  boundary_.back() = result;

  if (!legs_.back().program->draws_tokens()) {
    for (Draw& draw : draws) draw.wanted = false;
  }
  StepMemory memory{.workspace = workspace.subspan(handed_on_bytes(handed_on_, batch.tokens())),
                    .kv = stores.kv,
                    .boundary = boundary_,
                    .observer = observer,
                    .state = stores.state};
  for (const Leg& leg : legs_) {
    if (&leg == &legs_.back() && std::ranges::any_of(draws, &Draw::wanted)) memory.draws = draws;
    on_device(leg.device, [&] { leg.program->run(batch, memory); });
  }
}

}  // namespace triga
