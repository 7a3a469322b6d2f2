#include "placement/verify/bisection.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/format.h>

#include "placement/verify/signature.h"

namespace triga::verify {
namespace {

using Condition = Fault::Condition;

bool fails(const std::optional<Outcome>& outcome) { return outcome && outcome->verdict.failed(); }

bool is_decode(const Step& step) { return step.rows() == step.pieces.size(); }

bool is_free_of(const std::optional<Outcome>& outcome, const Outcome& failure) {
  return outcome && outcome->verdict.is_free_of(failure.verdict);
}

// Whether the node's first reader, on the device, gets the right value, where the one that the host was given
// would have spoilt that reader's result.
bool is_right_on_the_device(Trial& trial, bool fused) {
  const Value node{trial.nodes().begin};
  const std::vector<size_t>& readers = trial.graph()[node].readers;
  if (readers.empty() || readers[0] - node.node >= kMaxWindow) return false;
  const Value reader{readers[0]};
  const Step step = trial.activations().every_token();
  std::optional<Outcome> alone = trial.run(step, fused);
  if (!fails(alone) || alone->results.values.at(node.node).rows() != step.rows()) return false;

  // In this graph the host reads nothing of the window but its last value.
  Graph graph = trial.graph();
  for (size_t index = node.node; index < reader.node; ++index) {
    std::vector<size_t>& others = graph.nodes[index].readers;
    if (others[0] <= reader.node) std::erase_if(others, [&](size_t other) { return other > reader.node; });
  }
  Trial window(trial.bench(), graph, {node.node, reader.node + 1}, trial.activations());
  const std::optional<Outcome> together = window.run(step, fused);
  if (!together) return false;

  Activations misread = window.activations();
  misread.set(node, std::move(alone->results.values.at(node.node)));
  const StepBatch batch = window.batch_of(step);
  const auto tokens = batch.tokens(graph[reader].rows);
  const auto judge_reader = [&](const Matrix& actual) {
    return judge(actual, tokens, window.activations()[reader], *window.variances(batch)[reader.node]);
  };
  const Verdict spoilt = judge_reader(trial.bench().oracle.evaluate(graph, reader, misread).pick(tokens));
  return spoilt.failed() && judge_reader(together->results.values.at(reader.node)).is_free_of(spoilt);
}

// Moves `failure` towards `passing` rows for as long as it still fails. False if rows do not part the two.
bool find_edge(Trial& trial, size_t passing, Outcome& failure) {
  const auto run = [&](size_t rows) { return trial.run(trial.activations().step_of(rows), failure.fused); };
  std::optional<Outcome> edge = run(failure.step.rows());
  if (!fails(edge) || !is_free_of(run(passing), failure)) return false;
  for (size_t failing = failure.step.rows(); std::max(passing, failing) - std::min(passing, failing) > 1;) {
    const size_t middle = (passing + failing) / 2;
    if (std::optional<Outcome> outcome = run(middle); fails(outcome)) {
      edge = std::move(outcome);
      failing = middle;
    } else {
      passing = middle;
    }
  }
  failure = std::move(*edge);
  return true;
}

float input_peak(const Trial& trial, size_t token) {
  float peak = 0;
  for (const Value input : trial.graph().nodes[trial.nodes().begin].inputs) {
    for (const float value : trial.activations()[input].row(token)) peak = std::max(peak, std::abs(value));
  }
  return peak;
}

// For a node with state. Whether the step passes once each of its sequences starts anew, with as many rows.
bool needs_a_past(Trial& trial, const Outcome& failure) {
  Step anew = failure.step;
  for (Piece& piece : anew.pieces) piece.first = 0;
  // A sequence's first token has no past within the step either, so one with all its tokens must pass too.
  return is_free_of(trial.run(anew, failure.fused), failure) &&
         is_free_of(trial.run({{{0, 0, trial.activations().lengths[0]}}}, failure.fused), failure);
}

// For a node that passes some steps, and fails others.
Finding bisect_steps(Trial& trial, const std::vector<Step>& passing, const std::vector<Step>& failing,
                     Outcome& failure) {
  const Node& node = trial.graph().nodes[trial.nodes().begin];
  const auto [least_passing, most_passing] = std::ranges::minmax(passing, {}, &Step::rows);
  // One row fails where another passes.
  const size_t token = failure.verdict.worst_token;
  const Step its_own = trial.fitted(trial.activations().token_alone(token));
  if (least_passing.rows() <= its_own.rows() && !sees_others(node)) {
    if (std::optional<Outcome> alone = trial.run(its_own, failure.fused); fails(alone)) {
      failure = std::move(*alone);
      return wrong_result(trial.nodes(), failure, Condition::kValues,
                          node.inputs.empty()
                              ? "only for some tokens"
                              : fmt::format("only for some inputs, such as a row that reaches {:.4g}",
                                            input_peak(trial, token)));
    }
  }

  const auto [least_failing, most_failing] = std::ranges::minmax(failing, {}, &Step::rows);
  std::string detail =
      fmt::format("with {}, but not with {}", failure.step.describe(), most_passing.describe());
  if (most_passing.rows() < least_failing.rows() && find_edge(trial, most_passing.rows(), failure)) {
    detail = fmt::format("with {} rows or more", failure.step.rows());
  } else if (std::ranges::all_of(passing, is_decode) && std::ranges::none_of(failing, is_decode) &&
             find_edge(trial, 1, failure)) {
    detail = fmt::format("with {} rows or more of one sequence", failure.step.rows());
  } else if (most_failing.rows() < least_passing.rows() && find_edge(trial, least_passing.rows(), failure)) {
    const size_t rows = failure.step.rows();
    detail = rows == 1 ? "with 1 row, and no more" : fmt::format("with {} rows or fewer", rows);
  }
  return wrong_result(trial.nodes(), failure, Condition::kShape, std::move(detail));
}

}  // namespace

Finding wrong_result(Segment nodes, const Outcome& failure, Condition condition, std::string detail) {
  if (failure.verdict.of_state) detail = "in the state that it leaves, " + detail;
  if (!failure.verdict.finite) detail += " (infinities or NaN)";
  return {.nodes = nodes,
          .condition = condition,
          .detail = std::move(detail),
          .error = failure.verdict.error,
          .tolerance = failure.verdict.tolerance()};
}

Finding bisect_node(Trial& trial, std::span<const Step> steps, Outcome& failure) {
  if (failure.fused && is_free_of(trial.run(failure.step, /*fused=*/false), failure))
    return wrong_result(trial.nodes(), failure, Condition::kFusion, "only when its own operations are fused");

  if (trial.graph().nodes[trial.nodes().begin].state() && needs_a_past(trial, failure)) {
    return wrong_result(trial.nodes(), failure, Condition::kShape,
                        "only when it goes on from the state of an earlier step");
  }

  std::vector<Step> passing;
  std::vector<Step> failing = {failure.step};
  for (const Step& step : steps) {
    const std::optional<Outcome> outcome = trial.run(step, failure.fused);
    if (fails(outcome)) failing.push_back(outcome->step);
    if (is_free_of(outcome, failure)) passing.push_back(outcome->step);
  }
  if (!passing.empty()) return bisect_steps(trial, passing, failing, failure);
  if (is_right_on_the_device(trial, failure.fused))
    return wrong_result(trial.nodes(), failure, Condition::kHostCopy, "only when the host reads its result");
  return wrong_result(trial.nodes(), failure, Condition::kAlways, "with any number of rows");
}

Finding bisect_window(std::unique_ptr<Trial>& trial, Outcome& failure) {
  const auto shrink_to = [&](Segment nodes) {
    if (nodes.size() < 2) return false;
    auto smaller =
        std::make_unique<Trial>(trial->bench(), trial->graph(), nodes, trial->activations(), /*exact=*/true);
    std::optional<Outcome> outcome = smaller->run(failure.step, /*fused=*/true);
    if (!fails(outcome)) return false;
    trial = std::move(smaller);
    failure = std::move(*outcome);
    return true;
  };
  while (shrink_to({trial->nodes().begin + 1, trial->nodes().end}) ||
         shrink_to({trial->nodes().begin, trial->nodes().end - 1})) {
  }
  const bool needs_fusion = is_free_of(trial->run(failure.step, /*fused=*/false), failure);
  return wrong_result(
      trial->nodes(), failure, Condition::kFusion,
      needs_fusion ? "only when they are fused" : "only when they run in one call, fused or not");
}

}  // namespace triga::verify
