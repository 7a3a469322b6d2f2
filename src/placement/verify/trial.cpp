#include "placement/verify/trial.h"

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "base/stopwatch.h"
#include "placement/verify/error_model.h"

namespace triga::verify {

Trial::Trial(const Bench& bench, const Graph& graph, Segment nodes, Activations activations, bool exact)
    : bench_(bench),
      graph_(graph),
      nodes_(nodes),
      activations_(std::move(activations)),
      history_(bench.oracle.reference(), graph, activations_),
      unfused_(bench.device, graph, nodes, bench.oracle.kv_format(),
               bench.compile_options(graph, /*fuse=*/false)),
      fused_(bench.device, graph, nodes, bench.oracle.kv_format(),
             bench.compile_options(graph, /*fuse=*/true)) {
  for (size_t node = nodes.begin; node < nodes.end && !exact; ++node)
    activations_.set({node}, bench.oracle.evaluate(graph, {node}, activations_));
}

Step Trial::fitted(const Step& step) const {
  return activations_.fitted(
      step, std::ranges::any_of(std::span(graph_.nodes).subspan(nodes_.begin, nodes_.size()), sees_others));
}

StepBatch Trial::batch_of(const Step& step) const {
  bool selects = false;
  size_t window = 0;
  for (const Node& node : std::span(graph_.nodes).subspan(nodes_.begin, nodes_.size())) {
    selects |= std::holds_alternative<op::SelectOutputs>(node.op);
    if (const auto* attention = std::get_if<op::PagedAttention>(&node.op))
      window = std::max(window, attention->window);
  }
  return {activations_, fitted(step), bench_.oracle.kv_format().block_tokens, selects ? 2U : 1U, window};
}

const NodeValues& Trial::variances(const StepBatch& step) {
  std::vector<Arithmetic> declared;
  for (const Node& node : std::span(graph_.nodes).subspan(nodes_.begin, nodes_.size()))
    declared.push_back(
        bench_.device.arithmetic(node, {step.tokens(node.rows).size(), bench_.oracle.kv_format()}));
  for (const auto& [arithmetic, known] : variances_) {
    if (arithmetic == declared) return known;
  }
  NodeValues carried(graph_.nodes.size());
  for (size_t node = nodes_.begin; node < nodes_.end; ++node) {
    carried[node] = std::make_shared<const Matrix>(
        variance_of(graph_, {node}, activations_, carried, declared[node - nodes_.begin], bench_.oracle));
  }
  return variances_.emplace_back(std::move(declared), std::move(carried)).second;
}

ExpectedStates Trial::expected_states(Value node, const StepBatch& step) {
  std::vector<size_t> tokens;
  std::vector<size_t> rows;
  for (const StepBatch::HeldState& held : step.held_states()) {
    rows.push_back(std::ranges::find(tokens, held.token) - tokens.begin());
    if (rows.back() == tokens.size()) tokens.push_back(held.token);
  }
  const Arithmetic declared =
      bench_.device.arithmetic(graph_[node], {step.batch().tokens(), bench_.oracle.kv_format()});
  Matrix values = history_.after(node, tokens);
  Matrix allowed =
      state_variance_of(graph_, node, activations_, variances(step), declared, bench_.oracle, tokens, values);
  return {std::move(tokens), std::move(values), std::move(allowed), std::move(rows)};
}

std::optional<Outcome> Trial::run(const Step& wanted, bool fused) {
  bench_.tell(Alive{});
  const Step step = fitted(wanted);
  const StepBatch batch = batch_of(step);
  const Stopwatch watch;
  std::optional<Results> results;
  try {
    results = (fused ? fused_ : unfused_).run(activations_, batch, &history_);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kOutOfMemory) throw;
  }
  if (!results) return std::nullopt;
  const double seconds = watch.seconds();
  bench_.tell_memory();

  Outcome outcome{step, fused, std::move(*results)};
  const NodeValues& allowed = variances(batch);
  for (const auto& [node, actual] : outcome.results.values) {
    const Verdict verdict =
        judge(actual, batch.tokens(graph_.nodes[node].rows), activations_[{node}], *allowed[node]);
    if (verdict.share >= outcome.verdict.share) outcome.verdict = verdict;
  }
  // A wrong result is the plainer fault, and as a rule the state is then wrong too.
  for (const auto& [node, actual] : outcome.results.states) {
    if (outcome.verdict.failed()) break;
    const ExpectedStates expected = expected_states({node}, batch);
    Verdict verdict = judge(actual, expected.rows, expected.values, expected.variances);
    verdict.worst_token = expected.tokens[verdict.worst_token];
    verdict.of_state = true;
    if (verdict.share >= outcome.verdict.share) outcome.verdict = verdict;
  }
  log_debug("{} to {}, {}, {}: {:.2f} of the tolerance, in {:.3f} s", graph_.nodes[nodes_.begin].name,
            graph_.nodes[nodes_.end - 1].name, step.describe(), fused ? "fused" : "unfused",
            outcome.verdict.share, seconds);
  return outcome;
}

}  // namespace triga::verify
