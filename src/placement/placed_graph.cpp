#include "placement/placed_graph.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "placement/detour.h"
#include "placement/unseat.h"
#include "platform/affinity.h"

namespace triga {
namespace {

Route::Stores stores_for(const Route& route, PlacedKv& kv) {
  return {kv.stores_on(route.kv_devices()), kv.state().stores_on(route.state_devices())};
}

}  // namespace

PlacedGraph::PlacedGraph(Graph graph, Placement placement)
    : graph_(std::move(graph)), placement_(std::move(placement)), nodes_run_(placement_.devices.size()) {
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
    if (!routes[phase]) routes[phase] = std::make_shared<Route>(graph_, placement_, assignments[phase]);
  }
  routes_ = std::move(routes);
}

bool PlacedGraph::move_to_host(Reason reason,
                               const std::function<bool(Phase, size_t node, size_t device)>& applies) {
  ByPhase<Assignment> assignments = {route(kDecode).assignment(), route(kPrefill).assignment()};
  size_t moved = 0;
  for (const Phase phase : kPhases) {
    moved += unseat(assignments[phase], reason, [&](size_t node, size_t device) {
      if (!placement_.batch_invariant) return applies(phase, node, device);
      return applies(kDecode, node, device) || applies(kPrefill, node, device);
    });
  }
  if (moved == 0) return false;
  follow(assignments);
  detours_ = {};
  return true;
}

size_t PlacedGraph::workspace_bytes(size_t tokens) const {
  const size_t prefill = tokens >= prefill_rows_ ? route(kPrefill).workspace_bytes(tokens) : 0;
  return std::max(prefill, route(kDecode).workspace_bytes(std::min(tokens, prefill_rows_ - 1)));
}

StepWorkspace PlacedGraph::make_workspace(size_t tokens) const {
  return {std::make_unique<Pages>(workspace_bytes(tokens), "the workspace")};
}

std::vector<KvCosts> PlacedGraph::kv_costs(KvFormat format) const {
  std::vector<KvCosts> costs(placement_.devices.size());
  for (size_t node = 0; node < graph_.nodes.size(); ++node) {
    const auto* part = std::get_if<op::PagedAttention>(&graph_.nodes[node].op);
    const std::optional<StatePart> state = graph_.nodes[node].state();
    for (size_t device = 0; device < costs.size(); ++device) {
      const auto runs_it = [&](Phase phase) { return route(phase).assignment()[node].device == device; };
      if (std::ranges::none_of(kPhases, runs_it)) continue;
      if (state) costs[device].slot += state->floats * sizeof(float);
      if (part == nullptr) continue;
      (part->window != 0 ? costs[device].window_block : costs[device].block) +=
          placement_.devices[device].device->kv_block_bytes(*part, format);
    }
  }
  return costs;
}

void PlacedGraph::accept(KvFormat format) {
  move_to_host(Reason::kRefused, [&](Phase phase, size_t node, size_t device) {
    const NodeUse use{phase == kDecode ? 1 : prefill_rows_, format};
    return format.dtype != placement_.kv_format.dtype &&
           std::holds_alternative<op::PagedAttention>(graph_.nodes[node].op) &&
           !placement_.devices[device].device->supports(graph_, {node}, use);
  });
}

std::unique_ptr<PlacedKv> PlacedGraph::make_kv(KvFormat format, std::span<const KvSizes> choices) {
  accept(format);
  for (size_t tried = 0;;) {
    try {
      auto kv = std::make_unique<PlacedKv>(graph_, placement_, format, choices[tried]);
      for (const Phase phase : kPhases) stores_for(route(phase), *kv);
      return kv;
    } catch (const DeviceFailure& failure) {
      if (failure.kind() == ErrorKind::kOutOfMemory && ++tried < choices.size()) continue;
      if (placement_.binding) throw;
      log_warning("{}. Attention{} runs on the CPU in its place.", failure.what(),
                  choices[0].slots != 0 ? ", and all else that has state," : "");
      move_to_host(Reason::kNoRoom, [&](Phase, size_t index, size_t seat) {
        const Node& node = graph_.nodes[index];
        return seat == failure.device() &&
               (std::holds_alternative<op::PagedAttention>(node.op) || node.state());
      });
      tried = 0;
    }
  }
}

void PlacedGraph::write_memory(PlacedKv& kv, const KvRange& range, const float* rows) {
  try {
    kv.write_memory(range, rows, {route(kDecode).kv_devices(), route(kPrefill).kv_devices()});
  } catch (const DeviceFailure& failure) {
    if (failure.kind() == ErrorKind::kDevice) give_up_on(failure.device());
    throw;
  }
}

std::span<const size_t> PlacedGraph::run(const Batch& given, StepWorkspace& workspace, PlacedKv& kv,
                                         float* result, std::span<Draw> draws) {
  const ScopedPin pin(placement_.pinned_cpus);
  const Phase phase = phase_of(given.tokens());
  std::unique_ptr<Route>& detour = detours_[phase];
  // A batch that is run again writes the same keys and values to the same places, but must find its state as
  // it was.
  const bool offloads = routes_[phase]->node_counts()[kHost] != graph_.body().size();
  const Batch batch = kv.state().start(given, offloads && may_repeat_steps());
  for (Route* route = routes_[phase].get();; route = detour.get()) {
    const bool has_detour = detour && route != detour.get();
    Assignment next;
    try {
      const Route::Stores stores = stores_for(*route, kv);
      const auto refused = route->refused_node(batch, stores);
      if (!refused) {
        const std::span<std::byte> values = room_for(*route, batch, workspace);
        if (observer_ != nullptr) observer_->batch_started(route->graph(), batch, kv.format());
        kv.prepare(batch, route->kv_devices());
        kv.state().prepare(route->state_devices());
        route->run(batch, values, stores, result, draws, observer_);
        kv.state().finish();
        std::ranges::transform(nodes_run_, route->node_counts(), nodes_run_.begin(), std::plus());
        return route->node_counts();
      }
      if (!has_detour)
        next = around_refusal(graph_, placement_, route->assignment(), *refused, batch, kv.format());
    } catch (const DeviceFailure& failure) {
      if (failure.kind() == ErrorKind::kDevice) {
        give_up_on(failure.device());
        throw;
      }
      if (!kv.state().is_repeatable()) throw;
      if (!has_detour) next = around_shortage(graph_, placement_, route->assignment(), failure);
    }
    if (!has_detour) detour = std::make_unique<Route>(graph_, placement_, std::move(next));
  }
}

std::span<std::byte> PlacedGraph::room_for(const Route& route, const Batch& batch,
                                           StepWorkspace& workspace) const {
  // Nodes may have come to the host since the workspace was made.
  if (placement_.devices.size() > 1) {
    if (const size_t bytes = route.workspace_bytes(batch.tokens()); bytes > workspace.pages->size())
      workspace.pages = std::make_unique<Pages>(bytes, "the workspace");
  }
  return {workspace.pages->data(), workspace.pages->size()};
}

void PlacedGraph::give_up_on(size_t device) {
  if (placement_.binding) return;
  if (move_to_host(Reason::kDeviceFailed, [&](Phase, size_t, size_t seat) { return seat == device; })) {
    log_warning("{} has failed. Its requests end, and later ones run on {} in its place.",
                placement_.devices[device].device->info().id, host().info().id);
  }
}

}  // namespace triga
