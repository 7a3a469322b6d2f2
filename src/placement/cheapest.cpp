#include "placement/cheapest.h"

#include <algorithm>
#include <cmath>

#include "placement/schedule.h"

namespace triga {
namespace {

// What each device must gain over the one before it. Less is within the error of the measurements, and would
// cost a second copy of the weights for nothing.
constexpr double kLeastGain = 0.02;

// A language model's plan serves every length of context, and is made for a middling one.
size_t tokens_seen(const Placement& placement) {
  return placement.is_policy_stage ? placement.context_tokens : 256;
}

// Linears that share an input become neighbours, so that one call can hold them and nothing else.
std::vector<size_t> linears_together(const Graph& graph) {
  Assignment apart;
  for (const Node& node : graph.nodes) {
    const bool multiplies =
        std::holds_alternative<op::Linear>(node.op) || std::holds_alternative<op::MixExperts>(node.op);
    apart.push_back({multiplies ? kHost + 1 : kHost});
  }
  return schedule(graph, apart);
}

// The bytes that enter and escape a segment, as it grows by a node at a time.
class Traffic {
 public:
  Traffic(const Graph& graph, const Placement& placement, size_t begin, size_t tokens)
      : graph_(graph), placement_(placement), nodes_{begin, begin}, tokens_(tokens) {}

  double grow() {
    const size_t index = nodes_.end++;
    const Node& node = graph_.nodes[index];
    if (graph_.escapes({index}, nodes_)) bytes_ += value_bytes(node);
    for (auto input = node.inputs.begin(); input != node.inputs.end(); ++input) {
      if (std::find(node.inputs.begin(), input, *input) != input) continue;
      const Node& source = graph_[*input];
      if (nodes_.contains(input->node)) {
        if (!graph_.escapes(*input, nodes_)) bytes_ -= value_bytes(source);
      } else if (*std::ranges::lower_bound(source.readers, nodes_.begin) == index) {
        bytes_ += value_bytes(source);
      }
    }
    return bytes_;
  }

 private:
  double value_bytes(const Node& node) const {
    return static_cast<double>(placement_.rows_of(node, tokens_) * node.width * sizeof(float));
  }

  const Graph& graph_;
  const Placement& placement_;
  Segment nodes_;
  size_t tokens_;
  double bytes_ = 0;
};

// The best of all the ways to cut `order` into calls.
Assignment cheapest_cut(const Graph& graph, const Placement& placement, const Bars& bars, size_t tokens,
                        const std::vector<size_t>& order) {
  const Graph ordered = reordered(graph, order);
  const size_t size = order.size();

  std::vector<std::vector<double>> seconds(placement.devices.size());  // by device and place in the order
  for (size_t device = 0; device < seconds.size(); ++device) {
    for (const size_t index : order) {
      const Node& node = graph.nodes[index];
      const double cost = placement.devices[device].costs.node_seconds(node, placement.rows_of(node, tokens),
                                                                       tokens_seen(placement));
      seconds[device].push_back(bars[device][index] == Reason::kNone ? cost : INFINITY);
    }
  }

  // The cheapest way to run the first n nodes ends with a call from `begin`.
  struct Way {
    double seconds = INFINITY;
    size_t begin = 0;
    size_t device = kHost;
  };
  std::vector<Way> best(size + 1);
  best[0].seconds = 0;
  for (size_t begin = 0; begin < size; ++begin) {
    const double on_host = best[begin].seconds + seconds[kHost][begin];
    if (on_host <= best[begin + 1].seconds) best[begin + 1] = {on_host, begin, kHost};
    for (size_t device = kHost + 1; device < seconds.size(); ++device) {
      const DeviceCosts& costs = placement.devices[device].costs;
      const double handicap = 1 + kLeastGain * static_cast<double>(device);
      Traffic traffic(ordered, placement, begin, tokens);
      double computing = 0;
      for (size_t last = begin; last < size && std::isfinite(seconds[device][last]); ++last) {
        computing += seconds[device][last];
        const double total =
            best[begin].seconds + handicap * (costs.submit + computing + costs.per_byte * traffic.grow());
        if (total < best[last + 1].seconds) best[last + 1] = {total, begin, device};
      }
    }
  }

  Assignment assignment(size);
  for (size_t end = size; end != 0; end = best[end].begin) {
    for (size_t place = best[end].begin; place < end; ++place)
      assignment[order[place]].device = best[end].device;
  }
  return assignment;
}

}  // namespace

double estimate_step(const Graph& graph, const Placement& placement, const Assignment& assignment,
                     size_t tokens) {
  const std::vector<size_t> order = schedule(graph, assignment);
  const Graph ordered = reordered(graph, order);
  double seconds = 0;
  for (const Segment call : cut_by_device(order, assignment)) {
    const DeviceCosts& costs = placement.devices[assignment[order[call.begin]].device].costs;
    Traffic traffic(ordered, placement, call.begin, tokens);
    double bytes = 0;
    for (const Node& node : std::span(ordered.nodes).subspan(call.begin, call.size())) {
      seconds += costs.node_seconds(node, placement.rows_of(node, tokens), tokens_seen(placement));
      bytes = traffic.grow();
    }
    seconds += costs.submit + costs.per_byte * bytes;
  }
  return seconds;
}

Assignment cheapest_assignment(const Graph& graph, const Placement& placement, const Bars& bars,
                               const Assignment& pinned, size_t tokens) {
  // One order suits a device that is good at linears alone, and the other one that is good at all it takes.
  const Assignment by_linears = cheapest_cut(graph, placement, bars, tokens, linears_together(graph));
  const Assignment by_refusals = cheapest_cut(graph, placement, bars, tokens, schedule(graph, pinned));
  return estimate_step(graph, placement, by_linears, tokens) <
                 estimate_step(graph, placement, by_refusals, tokens)
             ? by_linears
             : by_refusals;
}

}  // namespace triga
