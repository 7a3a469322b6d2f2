#include "placement/schedule.h"

#include <algorithm>
#include <set>

namespace triga {

std::vector<size_t> schedule(const Graph& graph, const Assignment& assignment) {
  std::vector<size_t> order;
  std::vector<size_t> awaited;  // by node: how many of its inputs have yet to run
  std::set<size_t> ready;
  const size_t result = graph.result().node;
  for (size_t node = 0; node < result; ++node) {
    if (awaited.emplace_back(graph.nodes[node].inputs.size()) == 0) ready.insert(node);
  }

  for (size_t device = kHost; !ready.empty();) {
    const auto next = std::ranges::find(ready, device, [&](size_t node) { return assignment[node].device; });
    if (next == ready.end()) {
      device = device == kHost ? assignment[*ready.begin()].device : kHost;
      continue;
    }
    order.push_back(ready.extract(next).value());
    for (const size_t reader : graph.nodes[order.back()].readers) {
      if (reader != result && --awaited[reader] == 0) ready.insert(reader);
    }
  }
  order.push_back(result);
  return order;
}

Graph reordered(const Graph& graph, std::span<const size_t> order) {
  std::vector<size_t> place_of(order.size());
  for (size_t place = 0; place < order.size(); ++place) place_of[order[place]] = place;
  Graph result;
  result.nodes.reserve(order.size());
  for (const size_t index : order) {
    Node& node = result.nodes.emplace_back(graph.nodes[index]);
    for (Value& input : node.inputs) input.node = place_of[input.node];
    for (size_t& reader : node.readers) reader = place_of[reader];
    std::ranges::sort(node.readers);
  }
  return result;
}

std::vector<Segment> cut_by_device(std::span<const size_t> order, const Assignment& assignment,
                                   size_t first) {
  std::vector<Segment> runs;
  for (size_t place = first; place < order.size(); ++place) {
    if (place == first || assignment[order[place]].device != assignment[order[place - 1]].device)
      runs.push_back({place, place});
    ++runs.back().end;
  }
  return runs;
}

std::vector<Value> entering(const Graph& graph, Segment segment) {
  std::vector<Value> values;
  for (size_t node = segment.begin; node < segment.end; ++node) {
    for (const Value input : graph.nodes[node].inputs) {
      if (!segment.contains(input.node) && std::ranges::count(values, input) == 0) values.push_back(input);
    }
  }
  return values;
}

std::vector<Value> escaping(const Graph& graph, Segment segment) {
  std::vector<Value> values;
  for (size_t node = segment.begin; node < segment.end; ++node) {
    if (graph.escapes({node}, segment)) values.push_back({node});
  }
  return values;
}

}  // namespace triga
