#include "placement/placed_graph.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "platform/affinity.h"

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

PlacedGraph::PlacedGraph(Graph graph, Placement placement, const CompileOptions& options)
    : graph_(std::move(graph)),
      placement_(std::move(placement)),
      options_(options),
      nodes_run_(placement_.devices.size()) {
  TRIGA_CHECK(graph_.body().begin == 0);
  const Plan plan = make_plan(graph_, placement_);
  prefill_rows_ = plan.prefill_rows;
  follow(plan.assignments);
}

// The old routes live until the new ones are made, so weights that stay where they are are not loaded again.
void PlacedGraph::follow(const ByPhase<Assignment>& assignments) {
  ByPhase<std::shared_ptr<Route>> routes;
  for (const Phase phase : kPhases) {
    for (const auto& made : {routes[kDecode], routes_[kDecode], routes_[kPrefill]}) {
      if (!routes[phase] && made && made->assignment() == assignments[phase]) routes[phase] = made;
    }
    if (!routes[phase])
      routes[phase] = std::make_shared<Route>(graph_, placement_, assignments[phase], options_);
  }
  routes_ = std::move(routes);
}

void PlacedGraph::move_to_host(Reason reason,
                               const std::function<bool(Phase, size_t node, size_t device)>& applies) {
  ByPhase<Assignment> assignments = {route(kDecode).assignment(), route(kPrefill).assignment()};
  for (const Phase phase : kPhases) {
    for (size_t node = 0; node < graph_.nodes.size(); ++node) {
      Seat& seat = assignments[phase][node];
      if (seat.device != kHost && applies(phase, node, seat.device)) seat = {kHost, reason};
    }
  }
  follow(assignments);
}

size_t PlacedGraph::workspace_bytes(size_t tokens) const {
  const size_t prefill = tokens >= prefill_rows_ ? route(kPrefill).workspace_bytes(tokens) : 0;
  return std::max(prefill, route(kDecode).workspace_bytes(std::min(tokens, prefill_rows_ - 1)));
}

StepWorkspace PlacedGraph::make_workspace(size_t tokens) const {
  return {std::make_unique<Pages>(workspace_bytes(tokens), "the workspace")};
}

std::vector<size_t> PlacedGraph::kv_block_bytes(KvFormat format) const {
  std::vector<size_t> bytes(placement_.devices.size());
  for (const op::PagedAttention& part : graph_.kv_parts()) {
    for (size_t device = 0; device < bytes.size(); ++device) {
      if (route(kDecode).kv_devices()[part.part] == device ||
          route(kPrefill).kv_devices()[part.part] == device)
        bytes[device] += placement_.devices[device].device->kv_block_bytes(part, format);
    }
  }
  return bytes;
}

void PlacedGraph::accept(KvFormat format) {
  move_to_host(Reason::kRefused, [&](Phase phase, size_t node, size_t device) {
    const NodeUse use{phase == kDecode ? 1 : prefill_rows_, format};
    return format.dtype != placement_.kv_format.dtype &&
           std::holds_alternative<op::PagedAttention>(graph_.nodes[node].op) &&
           !placement_.devices[device].device->supports(graph_, {node}, use);
  });
}

std::unique_ptr<PlacedKv> PlacedGraph::make_kv(KvFormat format, size_t blocks) {
  accept(format);
  auto kv = std::make_unique<PlacedKv>(graph_.kv_parts(), placement_, format, blocks);
  for (const Phase phase : kPhases) kv->provide_for(route(phase).kv_devices());
  return kv;
}

std::span<const size_t> PlacedGraph::run(const Batch& batch, StepWorkspace& workspace, PlacedKv& kv,
                                         float* result) {
  const ScopedPin pin(placement_.pinned_cpus);
  while (true) {
    Route& route = *routes_[phase_of(batch.tokens())];
    // Nodes may have come to the host since the workspace was made.
    if (placement_.devices.size() > 1 && route.workspace_bytes(batch.tokens()) > workspace.pages->size())
      workspace = make_workspace(batch.tokens());
    if (observer_ != nullptr) observer_->batch_started(route.graph(), batch, kv.format());
    const std::span<KvStore* const> stores = kv.prepare(batch, route.kv_devices());
    const auto setback =
        route.run(batch, {workspace.pages->data(), workspace.pages->size()}, stores, result, observer_);
    if (!setback) {
      std::ranges::transform(nodes_run_, route.node_counts(), nodes_run_.begin(), std::plus());
      return route.node_counts();
    }
    // To run a batch again is harmless: it writes the same keys and values to the same slots.
    setback->failure ? give_up_on(setback->device, setback->failure)
                     : heed_refusal(*setback, batch, kv.format());
  }
}

void PlacedGraph::heed_refusal(const Route::Setback& setback, const Batch& batch, KvFormat format) {
  const Device& device = *placement_.devices[setback.device].device;
  const Node& refused = graph_.nodes[setback.refused_node];
  const Phase refused_in = phase_of(batch.tokens());
  size_t moved = 0;
  move_to_host(Reason::kRefused, [&](Phase phase, size_t index, size_t seat) {
    if (phase != refused_in || seat != setback.device) return false;
    const Node& node = graph_.nodes[index];
    const size_t rows = batch.count(node.rows);
    const bool moves =
        alike(graph_, node, refused) || (rows != 0 && !device.supports(graph_, {index}, {rows, format}));
    moved += moves;
    return moves;
  });
  TRIGA_CHECK(moved != 0);
  log_info("{} refuses {} ({}) in a step of {} tokens. From now on {} such nodes run on {} in {}.",
           device.info().id, refused.name, refused.op_name(), batch.tokens(), moved, host().info().id,
           name(refused_in));
}

void PlacedGraph::give_up_on(size_t device, const std::exception_ptr& failure) {
  if (!placement_.binding) {
    log_warning("{} has failed. Its requests end, and later ones run on {} in its place.",
                placement_.devices[device].device->info().id, host().info().id);
    move_to_host(Reason::kDeviceFailed, [&](Phase, size_t, size_t seat) { return seat == device; });
  }
  std::rethrow_exception(failure);
}

}  // namespace triga
