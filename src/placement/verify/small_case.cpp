#include "placement/verify/small_case.h"

#include <algorithm>
#include <bit>
#include <map>
#include <utility>

#include "graph/builder.h"
#include "placement/verify/case_file.h"

namespace triga::verify {
namespace {

using Pairwise = Value (Builder::*)(std::string_view, Value, Value);

// Null unless each value of the op's result is made of the same one of its two inputs.
Pairwise pairwise(const Op& op) {
  if (std::holds_alternative<op::Add>(op)) return &Builder::add;
  if (std::holds_alternative<op::Multiply>(op)) return &Builder::multiply;
  if (std::holds_alternative<op::SwiGlu>(op)) return &Builder::swiglu;
  if (std::holds_alternative<op::GeGlu>(op)) return &Builder::geglu;
  if (std::holds_alternative<op::SigmoidGate>(op)) return &Builder::sigmoid_gate;
  return nullptr;
}

// Whether each column of every node depends on just that row of the weights.
bool can_narrow(const Graph& graph, Segment nodes) {
  bool has_linear = false;
  for (const Node& node : std::span(graph.nodes).subspan(nodes.begin, nodes.size())) {
    const bool is_linear = std::holds_alternative<op::Linear>(node.op);
    const bool by_column = is_linear ? !nodes.contains(node.inputs[0].node) : pairwise(node.op) != nullptr;
    if (!by_column || node.width != graph.nodes[nodes.begin].width) return false;
    has_linear |= is_linear;
  }
  return has_linear;
}

Matrix columns_of(const Matrix& matrix, size_t first, size_t count) {
  Matrix part(matrix.rows(), count);
  for (size_t t = 0; t < matrix.rows(); ++t)
    std::ranges::copy(matrix.row(t).subspan(first, count), part.row(t).begin());
  return part;
}

// A graph of its own for the columns [first, first + count) of a trial's nodes.
struct Narrowed {
  Narrowed(const Trial& wide, size_t first, size_t count) {
    const Segment nodes = wide.nodes();
    const auto window = std::span(wide.graph().nodes).subspan(nodes.begin, nodes.size());
    Activations inputs = wide.activations();
    inputs.values.clear();
    Builder builder;
    // By the wide graph's node, and whether it is whole, as a linear needs it.
    std::map<std::pair<size_t, bool>, Value> values;
    for (const Node& node : window) {
      const bool whole = node.weight() != nullptr;
      for (const Value input : node.inputs) {
        if (nodes.contains(input.node) || values.contains({input.node, whole})) continue;
        const Matrix& all = wide.activations()[input];
        inputs.values.push_back(std::make_shared<const Matrix>(whole ? all : columns_of(all, first, count)));
        const std::string& name = wide.graph()[input].name;
        const bool is_taken = values.contains({input.node, !whole});
        values[{input.node, whole}] =
            builder.input(is_taken ? name + ".again" : name, inputs.values.back()->width);
      }
    }
    Value last;
    for (size_t i = 0; i < window.size(); ++i) {
      const Node& node = window[i];
      const auto input = [&](size_t index) {
        return values.at({node.inputs[index].node, node.weight() != nullptr});
      };
      if (const auto* linear = std::get_if<op::Linear>(&node.op)) {
        last = builder.linear(node.name, input(0), slice(*linear, first, count));
      } else {
        last = (builder.*pairwise(node.op))(node.name, input(0), input(1));
      }
      values[{nodes.begin + i, false}] = last;
    }
    graph = std::move(builder).finish(last);
    inputs.values.resize(graph.nodes.size());
    trial.emplace(wide.bench(), graph, graph.body(), std::move(inputs));
  }

  Graph graph;
  std::optional<Trial> trial;
};

// Every node but the last must be read within them, as it would have no reader in a graph of their own.
bool is_self_contained(const Graph& graph, Segment nodes) {
  for (size_t node = nodes.begin; node + 1 < nodes.end; ++node) {
    if (graph.escapes({node}, nodes)) return false;
  }
  return true;
}

}  // namespace

std::filesystem::path write_small_case(Trial& trial, Outcome failure, const Finding& finding,
                                       const std::filesystem::path& stem) {
  // A case that only just fails would convince no one.
  const double least_share = std::min(failure.verdict.share, 2.0);
  const auto still_fails = [&](Trial& smaller, const Step& step) {
    std::optional<Outcome> outcome = smaller.run(step, failure.fused);
    if (!outcome || outcome->verdict.share < least_share) return false;
    failure = std::move(*outcome);
    return true;
  };

  const Activations& activations = trial.activations();
  if (!still_fails(trial, activations.token_alone(failure.verdict.worst_token))) {
    for (size_t rows = 2; rows < failure.step.rows() && !still_fails(trial, activations.step_of(rows));)
      rows *= 2;
  }

  std::unique_ptr<Narrowed> narrowest;
  const auto least = [&]() -> Trial& { return narrowest ? *narrowest->trial : trial; };
  const auto narrow_to = [&](size_t first, size_t count) {
    auto narrower = std::make_unique<Narrowed>(least(), first, count);
    if (!still_fails(*narrower->trial, failure.step)) return false;
    narrowest = std::move(narrower);
    return true;
  };
  if (can_narrow(trial.graph(), trial.nodes()) && is_self_contained(trial.graph(), trial.nodes())) {
    // Devices refuse ragged sizes, so each half is a power of two, from either end.
    for (size_t width = trial.graph().nodes[trial.nodes().begin].width; width > 1;) {
      const size_t half = std::bit_floor(width - 1);
      if (!narrow_to(0, half) && !narrow_to(width - half, half)) break;
      width = half;
    }
  }
  return write_case(least(), failure, finding, stem);
}

}  // namespace triga::verify
