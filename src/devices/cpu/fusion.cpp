#include "devices/cpu/fusion.h"

#include <algorithm>

#include "devices/cpu/step.h"

namespace triga::cpu {
namespace {

bool is_linear(const Node& node) { return std::holds_alternative<op::Linear>(node.op); }

bool shares_input(const Node& linear, const Node& other) {
  return is_linear(other) && other.inputs == linear.inputs;
}

bool only_next_reads(const Graph& graph, Segment step, size_t node) {
  return graph.nodes[node].readers == std::vector{step.end};
}

bool absorbs_scale(const Graph& graph, Segment step) {
  return std::holds_alternative<op::Scale>(graph.nodes[step.end].op) &&
         only_next_reads(graph, step, step.end - 1);
}

bool absorbs_activation(const Graph& graph, Segment step) {
  return activation_kernel(portable_kernels.rows, graph.nodes[step.end].op) != nullptr &&
         only_next_reads(graph, step, step.end - 1);
}

bool absorbs_pairwise(const Graph& graph, Segment step) {
  const Node& next = graph.nodes[step.end];
  if (pairwise_kernel(portable_kernels.rows, next.op) == nullptr ||
      !only_next_reads(graph, step, step.end - 1))
    return false;
  return std::ranges::all_of(next.inputs, [&](Value input) {
    return !step.contains(input.node) || only_next_reads(graph, step, input.node);
  });
}

}  // namespace

std::vector<Segment> fuse(const Graph& graph, Segment segment, bool enabled) {
  std::vector<Segment> steps;
  for (size_t begin = segment.begin; begin < segment.end; begin = steps.back().end) {
    Segment step{begin, begin + 1};
    if (enabled && is_linear(graph.nodes[begin])) {
      while (step.end < segment.end && shares_input(graph.nodes[begin], graph.nodes[step.end])) ++step.end;
      if (step.end < segment.end && absorbs_scale(graph, step)) ++step.end;
      if (step.end < segment.end && absorbs_activation(graph, step)) ++step.end;
      if (step.end < segment.end && absorbs_pairwise(graph, step)) ++step.end;
    }
    steps.push_back(step);
  }
  return steps;
}

}  // namespace triga::cpu
