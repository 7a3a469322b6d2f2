#include "placement/layer_split.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <string>

#include "base/arithmetic.h"
#include "base/spelling.h"
#include "graph/memory_plan.h"

namespace triga {
namespace {

std::optional<size_t> layer_of(const Node& node) {
  constexpr std::string_view kPrefix = "layers.";
  std::string_view rest = node.name;
  if (!rest.starts_with(kPrefix)) rest.remove_prefix(rest.find('.') + 1);
  if (!rest.starts_with(kPrefix)) return std::nullopt;
  rest.remove_prefix(kPrefix.size());
  return parse_unsigned(rest.substr(0, rest.find('.')));
}

// What one sequence of the whole context needs a node to keep.
size_t bytes_of_past(const Node& node, const Device& device, const Placement& placement) {
  // Its state, its snapshot, a spare to write the next in, and three points from which its next turn may
  // start.
  constexpr size_t kStateSlots = 6;
  if (const std::optional<StatePart> state = node.state()) return kStateSlots * state->floats * sizeof(float);
  const auto* attention = std::get_if<op::PagedAttention>(&node.op);
  if (attention == nullptr) return 0;
  const size_t block_tokens = placement.kv_format.block_tokens;
  size_t blocks = ceil_div(placement.context_tokens, block_tokens);
  // A window seldom starts where a block does.
  if (attention->window != 0)
    blocks = std::min(blocks, ceil_div(attention->window + placement.step_tokens, block_tokens) + 1);
  return blocks * device.kv_block_bytes(*attention, placement.kv_format);
}

// The most that a device may hold inside one node: every chosen expert's values, or each sequence's state
// before and after the step.
size_t inner_bytes(const Node& node, size_t tokens, size_t sequences) {
  if (const auto* mix = std::get_if<op::MixExperts>(&node.op))
    return tokens * mix->chosen * (3 * mix->inner() + node.width) * sizeof(float);
  return node.state() ? 2 * sequences * node.state()->floats * sizeof(float) : 0;
}

// What one accelerator would have to hold.
struct Demand {
  size_t device;
  std::vector<size_t> bytes;  // by tier
  size_t free;
  size_t scratch;

  size_t room() const { return free - std::min(free, scratch); }
  size_t total() const { return std::reduce(bytes.begin(), bytes.end()); }
};

Demand demand_on(size_t index, const Graph& graph, const Placement& placement, const Tiers& tiers,
                 const ByPhase<Bars>& bars) {
  const Device& device = *placement.devices[index].device;
  const std::optional<size_t> scratch = device.scratch_bytes(graph, placement.compile_options());
  Demand demand{index, std::vector<size_t>(tiers.head() + 1), placement.devices[index].free_memory(),
                scratch ? *scratch : scratch_bytes(graph, placement)};
  std::set<std::pair<size_t, Weight::Key>> counted;
  for (size_t node = 0; node < graph.nodes.size(); ++node) {
    if (bars[kDecode][index][node] != Reason::kNone && bars[kPrefill][index][node] != Reason::kNone) continue;
    const size_t tier = tiers.of_node[node];
    for (const Weight* weight : graph.nodes[node].weights()) {
      if (counted.emplace(tier, weight->key()).second) demand.bytes[tier] += device.weight_bytes(*weight);
    }
    demand.bytes[tier] += bytes_of_past(graph.nodes[node], device, placement);
  }
  return demand;
}

// By tier, the device that takes it. The last device takes the last layers, up to `share` of its room, and so
// on towards the first. The head and the embedding go with their neighbours, if room is left.
std::vector<size_t> fill(std::span<const Demand> demands, const Tiers& tiers, double share) {
  std::vector<size_t> owners(tiers.head() + 1, kHost);
  size_t layer = tiers.layers;
  for (size_t i = demands.size(); i-- != 0;) {
    const Demand& demand = demands[i];
    size_t used = 0;
    const auto take = [&](size_t tier, double part) {
      if (static_cast<double>(used + demand.bytes[tier]) > part * static_cast<double>(demand.room()))
        return false;
      used += demand.bytes[tier];
      owners[tier] = demand.device;
      return true;
    };
    const size_t first_taken = layer;
    while (layer != 0 && take(layer, share)) --layer;
    const bool has_layers = layer != first_taken || tiers.layers == 0;
    if (has_layers && first_taken == tiers.layers) take(tiers.head(), 1);
    if (has_layers && layer == 0) take(0, 1);
  }
  return owners;
}

size_t count_homeless(const std::vector<size_t>& owners) {
  return std::count(owners.begin() + 1, owners.end() - 1, kHost);
}

std::vector<size_t> fill_evenly(std::span<const Demand> demands, const Graph& graph, const Tiers& tiers,
                                const Placement& placement) {
  if (const size_t homeless = count_homeless(fill(demands, tiers, 1)); homeless != 0) {
    std::string rooms;
    for (const Demand& demand : demands) {
      rooms += fmt::format(" {} has room for {}: {} is free, and a step's values take {}.",
                           placement.devices[demand.device].device->info().id, format_bytes(demand.room()),
                           format_bytes(demand.free), format_bytes(demand.scratch));
    }
    const std::vector<size_t>& bytes = demands[0].bytes;
    const std::string needed = format_bytes(std::reduce(bytes.begin() + 1, bytes.end() - 1));
    if (placement.steps_are_long()) {
      fail(ErrorKind::kOutOfMemory,
           "the {}'s layers need {}.{} Keep it on the CPU (--stage-device {}=cpu), use smaller weights, "
           "or name more devices.",
           placement.is_encoder ? "encoder" : stage_of(graph), needed, rooms, stage_of(graph));
    }
    const size_t fitting = tiers.layers - homeless;
    fail(ErrorKind::kOutOfMemory,
         "the layers need {} with a KV cache of {} tokens.{} {}, shorten the context (--max-model-len) or "
         "the steps (--max-batch-tokens), or name more devices.",
         needed, placement.context_tokens, rooms,
         fitting == 0 ? "Use smaller weights"
                      : fmt::format("Offload only the {0} that fit (--ngl {0})", fitting));
  }
  double too_little = 0;
  double enough = 1;
  for (int round = 0; round < 40; ++round) {
    const double share = (too_little + enough) / 2;
    (count_homeless(fill(demands, tiers, share)) == 0 ? enough : too_little) = share;
  }
  return fill(demands, tiers, enough);
}

}  // namespace

Tiers::Tiers(const Graph& graph) {
  for (const Node& node : graph.nodes) {
    if (const auto layer = layer_of(node)) layers = std::max(layers, *layer + 1);
  }
  bool past_first = false;
  for (const Node& node : graph.nodes) {
    const auto layer = layer_of(node);
    past_first = past_first || layer;
    of_node.push_back(layer ? *layer + 1 : past_first ? head() : 0);
  }
}

std::string_view stage_of(const Graph& graph) {
  const std::string_view name = graph.nodes.back().name;
  return name.substr(0, name.find('.'));
}

size_t scratch_bytes(const Graph& graph, const Placement& placement) {
  std::vector<Segment> steps(graph.nodes.size());
  for (size_t node = 0; node < steps.size(); ++node) steps[node] = {node, node + 1};
  // Twice our own plan, for the device's intermediate results, and the attention mask in F16.
  const size_t tokens = placement.most_tokens();
  const size_t seen = placement.is_encoder ? tokens : placement.context_tokens;
  const size_t bytes_per_token = 2 * plan_memory(graph, steps).size * sizeof(float) + 2 * seen;
  size_t inner = 0;
  for (const Node& node : graph.nodes)
    inner = std::max(inner, inner_bytes(node, tokens, placement.step_outputs));
  return tokens * bytes_per_token + inner +
         placement.step_outputs * graph[graph.result()].width * sizeof(float);
}

size_t scratch_yet_to_take(const Device& device, const Graph& graph, const Placement& placement) {
  // A device that can tell what its scratch takes has taken it already.
  return device.scratch_bytes(graph, placement.compile_options()) ? 0 : scratch_bytes(graph, placement);
}

void split_layers(const Graph& graph, const Placement& placement, ByPhase<Bars>& bars) {
  const Tiers tiers(graph);
  std::vector<Demand> sharing;
  for (size_t device = kHost + 1; device < placement.devices.size(); ++device) {
    Demand demand = demand_on(device, graph, placement, tiers, bars);
    if (!placement.by_cost || demand.total() > demand.room()) sharing.push_back(std::move(demand));
  }
  if (sharing.empty()) return;

  const std::vector<size_t> owners = placement.by_cost || !placement.binding
                                         ? fill(sharing, tiers, 1)
                                         : fill_evenly(sharing, graph, tiers, placement);
  for (const Demand& demand : sharing) {
    for (size_t node = 0; node < graph.nodes.size(); ++node) {
      const size_t owner = owners[tiers.of_node[node]];
      if (owner == demand.device) continue;
      for (Bars& phase : bars) {
        // What a device refuses of another's layer says nothing of why the node is on the host.
        Reason& bar = phase[demand.device][node];
        if (bar == Reason::kNone || owner != kHost) bar = Reason::kNoRoom;
      }
    }
  }
}

}  // namespace triga
