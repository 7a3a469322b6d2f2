#include "placement/plan.h"

#include <algorithm>

#include "base/error.h"
#include "placement/cheapest.h"
#include "placement/layer_split.h"
#include "placement/op_filter.h"
#include "placement/unseat.h"

namespace triga {
namespace {

// What the user has kept on the host, by node.
std::vector<Reason> held_back(const Graph& graph, const Placement& placement) {
  const OpFilter filter(placement.op_filter);
  const Tiers tiers(graph);
  const size_t layers = placement.offload_layers.value_or(SIZE_MAX);
  std::vector<Reason> reasons;
  for (size_t node = 0; node < graph.nodes.size(); ++node) {
    // As in llama.cpp, the last layers go first, and the rest of the model counts as one more.
    const size_t tier = tiers.of_node[node];
    const bool within_limit = layers > tiers.layers || (tier != tiers.head() && tier > tiers.layers - layers);
    reasons.push_back(filter.picks(graph.nodes[node]) ? Reason::kFiltered
                      : within_limit                  ? Reason::kNone
                                                      : Reason::kLayerLimit);
  }
  return reasons;
}

Bars bars_at(size_t tokens, const Graph& graph, const Placement& placement, const std::vector<Reason>& held) {
  Bars bars(placement.devices.size(), held);
  bars[kHost].assign(held.size(), Reason::kNone);
  const Segment body = graph.body();
  for (size_t device = kHost + 1; device < bars.size(); ++device) {
    const PlacedDevice& candidate = placement.devices[device];
    for (size_t index = 0; index < held.size(); ++index) {
      if (held[index] != Reason::kNone) continue;
      const Node& node = graph.nodes[index];
      const NodeUse use{placement.rows_of(node, tokens), placement.kv_format};
      if (candidate.quarantined.contains(node.name)) {
        bars[device][index] = Reason::kQuarantined;
      } else if (!body.contains(index) || !candidate.device->supports(graph, {index}, use)) {
        bars[device][index] = Reason::kRefused;
      }
    }
  }
  return bars;
}

void bar_in_both_phases(ByPhase<Bars>& bars) {
  for (size_t device = 0; device < bars[kDecode].size(); ++device) {
    std::ranges::transform(
        bars[kDecode][device], bars[kPrefill][device], bars[kDecode][device].begin(),
        [](Reason decode, Reason prefill) { return decode != Reason::kNone ? decode : prefill; });
  }
  bars[kPrefill] = bars[kDecode];
}

// The first accelerator that may run the node, or else the host.
Seat first_open_seat(const Bars& bars, size_t node) {
  Reason reason = Reason::kNoRoom;
  for (size_t device = kHost + 1; device < bars.size(); ++device) {
    if (bars[device][node] == Reason::kNone) return {device};
    reason = std::min(reason, bars[device][node]);
  }
  return {kHost, reason};
}

Assignment pinned(const Graph& graph, const Bars& bars) {
  Assignment assignment(graph.nodes.size());
  for (size_t node = graph.body().begin; node < assignment.size(); ++node)
    assignment[node] = first_open_seat(bars, node);
  return assignment;
}

// The least n in [2, limit] for which `holds`, given that it does from there on; or else `limit`.
template <class Predicate>
size_t least_rows(size_t limit, Predicate holds) {
  size_t low = 2;
  for (size_t high = std::max(limit, low); low < high;) {
    const size_t middle = (low + high) / 2;
    if (holds(middle)) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

// An embedding table is large, and a lookup seldom gains enough on a device to deserve its memory there. Our
// GPU is the exception: with the table, the host has no part in a step.
void keep_tables_at_home(const Graph& graph, const Placement& placement, size_t tokens,
                         Assignment& assignment) {
  constexpr double kLeastTableGain = 0.01;
  const auto is_there_anyway = [&](const Weight& table, const Seat& seat) {
    for (size_t node = 0; node < assignment.size(); ++node) {
      const auto* linear = std::get_if<op::Linear>(&graph.nodes[node].op);
      if (linear != nullptr && linear->weight.key() == table.key() && assignment[node] == seat) return true;
    }
    return false;
  };
  Assignment at_home = assignment;
  unseat(at_home, Reason::kCheaper, [&](size_t node, size_t device) {
    const auto* embed = std::get_if<op::Embed>(&graph.nodes[node].op);
    return embed != nullptr && !is_our_gpu(placement.devices[device].device->info()) &&
           !is_there_anyway(embed->table, assignment[node]);
  });
  if (estimate_step(graph, placement, at_home, tokens) <=
      (1 + kLeastTableGain) * estimate_step(graph, placement, assignment, tokens))
    assignment = std::move(at_home);
}

Assignment by_cost(const Graph& graph, const Placement& placement, const Bars& bars, size_t tokens) {
  const Assignment open = pinned(graph, bars);
  Assignment assignment = cheapest_assignment(graph, placement, bars, open, tokens);
  for (size_t node = 0; node < assignment.size(); ++node) {
    if (assignment[node].device == kHost)
      assignment[node].reason = open[node].device == kHost ? open[node].reason : Reason::kCheaper;
  }
  keep_tables_at_home(graph, placement, tokens, assignment);
  return assignment;
}

// A sequence's state follows its node, from one phase's device to the other's and back.
double seconds_of_request(const Graph& graph, const Placement& placement,
                          const ByPhase<Assignment>& assignments, size_t prompt_tokens) {
  constexpr double kDecodeSteps = 64;
  // One of its own, and two for each of the few prompts that others bring while it decodes.
  constexpr double kHandOvers = 8;
  const auto& [decode, prefill] = assignments;
  double seconds = estimate_step(graph, placement, prefill, prompt_tokens) +
                   kDecodeSteps * estimate_step(graph, placement, decode, 1);
  for (size_t node = 0; node < graph.nodes.size(); ++node) {
    const std::optional<StatePart> state = graph.nodes[node].state();
    if (!state || decode[node].device == prefill[node].device) continue;
    for (const size_t device : {decode[node].device, prefill[node].device})
      seconds += kHandOvers * placement.devices[device].costs.per_byte *
                 static_cast<double>(state->floats * sizeof(float));
  }
  return seconds;
}

// Gives the nodes of each op with state the seats of one phase in both, if a request is then over sooner.
void keep_state_in_place(const Graph& graph, const Placement& placement, const ByPhase<Bars>& bars,
                         size_t prompt_tokens, ByPhase<Assignment>& assignments) {
  const auto seconds = [&](const ByPhase<Assignment>& of) {
    return seconds_of_request(graph, placement, of, prompt_tokens);
  };
  for (const std::string_view op : {op::DeltaRule::kName, op::ShortConv::kName}) {
    const ByPhase<Assignment> apart = assignments;
    for (const auto& [from, to] : {std::pair{kDecode, kPrefill}, {kPrefill, kDecode}}) {
      ByPhase<Assignment> together = apart;
      for (size_t node = 0; node < graph.nodes.size(); ++node) {
        const size_t device = apart[from][node].device;
        if (graph.nodes[node].op_name() == op && device != apart[to][node].device &&
            bars[to][device][node] == Reason::kNone)
          together[to][node] = {device, device == kHost ? Reason::kCheaper : Reason::kNone};
      }
      if (together != apart && seconds(together) < seconds(assignments)) assignments = std::move(together);
    }
  }
}

}  // namespace

Plan make_plan(const Graph& graph, const Placement& placement) {
  Plan plan;
  auto& [decode, prefill] = plan.assignments;
  if (placement.devices.size() == 1) {
    decode = prefill = Assignment(graph.nodes.size());
    return plan;
  }

  if (placement.batch_invariant && placement.min_offload_rows > 1) {
    fail(ErrorKind::kInvalidArgument,
         "batch-invariant results need every step on the same devices, so short ones cannot be kept on the "
         "CPU (--min-offload-rows)");
  }

  const size_t most_tokens = placement.most_tokens();
  const std::vector<Reason> held = held_back(graph, placement);
  const size_t least_tokens = placement.steps_are_long() ? most_tokens : 1;
  const ByPhase<Bars> supported = {bars_at(least_tokens, graph, placement, held),
                                   bars_at(most_tokens, graph, placement, held)};
  ByPhase<Bars> bars = supported;
  if (placement.batch_invariant) bar_in_both_phases(bars);
  split_layers(graph, placement, bars);

  if (placement.by_cost) {
    prefill = by_cost(graph, placement, bars[kPrefill], most_tokens);
    decode = placement.steps_are_long() ? prefill : by_cost(graph, placement, bars[kDecode], 1);
  } else {
    decode = pinned(graph, bars[kDecode]);
    prefill = pinned(graph, bars[kPrefill]);
  }

  if (placement.min_offload_rows > 1) {
    plan.prefill_rows = placement.min_offload_rows;
    decode = prefill;
    unseat(decode, Reason::kFewRows, [](size_t, size_t) { return true; });
    // A second route would hold a second copy of the weights.
    if (placement.is_policy_stage)
      plan.assignments.fill(Assignment(most_tokens >= plan.prefill_rows ? prefill : decode));
  } else if (placement.batch_invariant || (placement.min_offload_rows == 1 && placement.by_cost)) {
    decode = prefill;
  } else if (placement.by_cost) {
    keep_state_in_place(graph, placement, bars, most_tokens, plan.assignments);
  }
  if (placement.min_offload_rows <= 1 && decode != prefill) {
    plan.prefill_rows = least_rows(most_tokens, [&](size_t rows) {
      if (!placement.by_cost) return bars_at(rows, graph, placement, held) != supported[kDecode];
      return estimate_step(graph, placement, prefill, rows) < estimate_step(graph, placement, decode, rows);
    });
  }
  return plan;
}

}  // namespace triga
