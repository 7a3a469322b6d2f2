#include "cli/profile_table.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/arithmetic.h"
#include "base/spelling.h"
#include "diagnose/call_summary.h"
#include "diagnose/verdict.h"

namespace triga::cli {
namespace {

constexpr size_t kSlowestNodes = 3;

std::string describe_limits(const std::optional<DeviceLimits>& limits) {
  if (!limits) return "this device has no limits to measure, so there are no verdicts\n";
  return fmt::format(
      "limits: memory {:.1f} GB/s; int8 {:.0f}, bf16 {:.0f} and f32 {:.0f} GOP/s{}\n",
      limits->bandwidth / 1e9, limits->int8_peak / 1e9, limits->bf16_peak / 1e9, limits->f32_peak / 1e9,
      limits->cache_bytes != 0 ? fmt::format("; cache {:.3g} MiB", 1.0 * limits->cache_bytes / kMiB) : "");
}

std::string describe_chains(const CallSummary& summary) {
  std::string text;
  for (const auto& [length, count] : summary.chains)
    text += fmt::format("{}{} of {}", text.empty() ? "" : ", ", count, length);
  return text.empty() ? text : "  chains of linears that share an input: " + text + '\n';
}

std::string describe_split(const CallSummary& summary) {
  const double to_ms_each = 1e3 / static_cast<double>(summary.calls);
  std::string text;
  double rest = summary.seconds;
  for (const CallPart& part : kCallParts) {
    const auto& seconds = summary.reports.*part.seconds;
    if (!seconds) continue;
    text += fmt::format("{} {:.3f}, ", part.name, *seconds * to_ms_each);
    rest -= *seconds;
  }
  if (text.empty()) return text;
  return fmt::format("  ms of a call: {}other {:.3f}\n", text, std::max(0.0, rest) * to_ms_each);
}

std::string describe_calls(const CallSummary& summary) {
  const auto calls = static_cast<double>(summary.calls);
  const CallReport& sums = summary.reports;
  return fmt::format("calls to {}: {}, of {:.3f} ms and {:.1f} nodes each, and at most {} nodes\n",
                     summary.device, summary.calls, 1e3 * summary.seconds / calls,
                     static_cast<double>(summary.nodes) / calls, summary.most_nodes) +
         fmt::format("  submits: {}; copied: {} in, {} out\n", sums.submits, format_bytes(sums.bytes_in),
                     format_bytes(sums.bytes_out)) +
         describe_chains(summary) + describe_split(summary);
}

class PhaseTable {
 public:
  PhaseTable(const PhaseProfile& phase, const std::optional<DeviceLimits>& limits)
      : phase_(phase), limits_(limits) {
    for (const StepCost& step : phase.steps) width_ = std::max({width_, step.name.size(), step.op.size()});
  }

  std::string render(bool all_nodes) const {
    const double seconds = phase_.interval.seconds;
    std::string text = fmt::format("\n{0}: {1} {4} in {2:.3f} s, {3:.1f} {4}/s\n", phase_.name, phase_.tokens,
                                   seconds, phase_.tokens / seconds, phase_.counts_rows ? "rows" : "tokens");
    text += fmt::format("  {:<{}}{:>10}{:>7}{:>8}{:>10}{:>7}{:>9}{:>7}{}\n", "", width_, "ms", "time",
                        "calls", "MB", "GB/s", "GOP", "GOP/s", limits_ ? "  of limit" : "");
    text += rows(phase_.by(&StepCost::device));
    if (phase_.sample_time) text += time_cells("sampling", *phase_.sample_time) + '\n';
    if (phase_.schedule_time) text += time_cells("scheduling", *phase_.schedule_time) + '\n';
    for (const CallSummary& summary : summarize_calls(phase_)) text += describe_calls(summary);
    text += "by op\n" + rows(phase_.by(&StepCost::op));

    if (all_nodes) {
      text += "by node\n";
      for (const StepCost& step : phase_.steps) text += row(step.name, step.cost);
      return text;
    }
    std::vector<NamedCost> slowest = phase_.by(&StepCost::name);
    slowest.resize(std::min(slowest.size(), kSlowestNodes));
    return text + "slowest nodes\n" + rows(slowest);
  }

 private:
  std::string time_cells(std::string_view name, double seconds) const {
    return fmt::format("  {:<{}}{:>10.2f}{:>6.1f}%", name, width_, 1e3 * seconds,
                       100 * seconds / phase_.interval.seconds);
  }

  std::string row(std::string_view name, const Cost& cost) const {
    std::string text = time_cells(name, cost.seconds) + fmt::format("{:>8}", cost.calls);
    const auto bytes = static_cast<double>(cost.work.bytes());
    const auto operations = static_cast<double>(cost.work.operations());
    if ((bytes == 0 && operations == 0) || cost.seconds == 0) return text + '\n';
    text += fmt::format("{:>10.1f}{:>7.1f}", bytes / 1e6, bytes / 1e9 / cost.seconds);
    if (operations == 0) return text + '\n';
    text += fmt::format("{:>9.2f}{:>7.0f}", operations / 1e9, operations / 1e9 / cost.seconds);
    if (!limits_ || cost.offloaded) return text + '\n';
    const Verdict verdict = judge(cost, *limits_);
    return text + fmt::format("{:>5.0f}% {}\n", 100 * verdict.share(),
                              verdict.bound_by_memory() ? "memory" : "arithmetic");
  }

  std::string rows(const std::vector<NamedCost>& costs) const {
    std::string text;
    for (const auto& [name, cost] : costs) text += row(name, cost);
    return text;
  }

  const PhaseProfile& phase_;
  const std::optional<DeviceLimits>& limits_;
  size_t width_ = 0;  // of the column of names
};

}  // namespace

std::string profile_table(const Profile& profile, bool all_nodes) {
  std::string text = describe_limits(profile.limits);
  for (const PhaseProfile& phase : profile.phases)
    text += PhaseTable(phase, profile.limits).render(all_nodes);
  if (!profile.limits) return text;
  text += '\n';
  for (const PhaseProfile& phase : profile.phases) text += describe_verdict(phase, *profile.limits) + '\n';
  return text;
}

}  // namespace triga::cli
