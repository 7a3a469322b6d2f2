#include "diagnose/call_summary.h"

#include <algorithm>

namespace triga {

std::vector<CallSummary> summarize_calls(const PhaseProfile& phase) {
  std::vector<CallSummary> summaries;
  for (const StepCost& step : phase.steps) {
    if (!step.cost.offloaded) continue;
    auto sum = std::ranges::find(summaries, step.device, &CallSummary::device);
    if (sum == summaries.end()) sum = summaries.insert(sum, {step.device});
    sum->calls += step.cost.calls;
    sum->seconds += step.cost.seconds;
    sum->nodes += step.cost.calls * step.nodes.size();
    sum->most_nodes = std::max(sum->most_nodes, step.nodes.size());
    for (const size_t length : step.chains) sum->chains[length] += step.cost.calls;
    add_report(sum->reports, step.reports);
  }
  return summaries;
}

void add_report(CallReport& sum, const CallReport& call) {
  sum.submits += call.submits;
  sum.bytes_in += call.bytes_in;
  sum.bytes_out += call.bytes_out;
  for (const CallPart& part : kCallParts) {
    if (const auto& seconds = call.*part.seconds)
      sum.*part.seconds = (sum.*part.seconds).value_or(0) + *seconds;
  }
}

}  // namespace triga
