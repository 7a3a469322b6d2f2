#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "base/arithmetic.h"
#include "placement/verify/events.h"
#include "placement/verify/oracle.h"
#include "placement/verify/segment_runner.h"
#include "placement/verify/verdict.h"

namespace triga::verify {

// What all the trials of a check share.
struct Bench {
  Device& device;
  Oracle& oracle;
  const Listener& tell;
  const Settings& settings;

  CompileOptions compile_options(const Graph& graph, bool fuse) const {
    CompileOptions options{fuse, settings.batch_invariant, settings.step_tokens};
    options.exact_activations = settings.stage.is_policy_stage;
    if (settings.stage.runs_whole()) {
      options.step_outputs = ceil_div(settings.step_tokens, graph.merged_rows());
      options.step_tokens = options.step_outputs * graph.merged_rows();
    }
    return options;
  }
  void tell_memory() const {
    if (const auto used = device.used_memory()) tell(MemoryHeld{*used});
  }
};

struct Outcome {
  Step step;
  bool fused = false;
  Results results;
  Verdict verdict;  // of the worst of them
};

// What a node's state should be after a step: a row for each token after which one is held.
struct ExpectedStates {
  std::vector<size_t> tokens;
  Matrix values;
  Matrix variances;
  std::vector<size_t> rows;  // for each of StepBatch::held_states()
};

// Some consecutive nodes on the device, against the reference on the same inputs. The bench and the graph
// outlive it.
class Trial {
 public:
  // `activations` has what enters. If it is `exact`, its values of these nodes are the reference's already.
  Trial(const Bench& bench, const Graph& graph, Segment nodes, Activations activations, bool exact = false);
  Trial(const Trial&) = delete;  // its history refers to its activations
  Trial& operator=(const Trial&) = delete;

  const Bench& bench() const { return bench_; }
  const Graph& graph() const { return graph_; }
  Segment nodes() const { return nodes_; }
  // With the reference's values of these nodes.
  const Activations& activations() const { return activations_; }

  // What it runs when it is asked for that step, here and below.
  Step fitted(const Step& step) const;
  StepBatch batch_of(const Step& step) const;
  // By node, for the arithmetic that the device declares in such a step.
  const NodeValues& variances(const StepBatch& step);
  ExpectedStates expected_states(Value node, const StepBatch& step);
  StateHistory& history() { return history_; }

  // Empty if the device refuses the step, or has no room for it.
  std::optional<Outcome> run(const Step& wanted, bool fused);

 private:
  const Bench& bench_;
  const Graph& graph_;
  Segment nodes_;
  Activations activations_;
  StateHistory history_;
  SegmentRunner unfused_;
  SegmentRunner fused_;
  std::vector<std::pair<std::vector<Arithmetic>, NodeValues>> variances_;
};

}  // namespace triga::verify
