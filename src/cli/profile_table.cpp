#include "cli/profile_table.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/arithmetic.h"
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

class PhaseTable {
 public:
  PhaseTable(const PhaseProfile& phase, const std::optional<DeviceLimits>& limits)
      : phase_(phase), limits_(limits) {
    for (const StepCost& step : phase.steps) width_ = std::max({width_, step.name.size(), step.op.size()});
  }

  std::string render(bool all_nodes) const {
    const double seconds = phase_.interval.seconds;
    std::string text = fmt::format("\n{}: {} tokens in {:.3f} s, {:.1f} tokens/s\n", phase_.name,
                                   phase_.tokens, seconds, phase_.tokens / seconds);
    text += fmt::format("  {:<{}}{:>10}{:>7}{:>8}{:>10}{:>7}{:>9}{:>7}{}\n", "", width_, "ms", "time",
                        "calls", "MB", "GB/s", "GOP", "GOP/s", limits_ ? "  of limit" : "");
    text += rows(phase_.by(&StepCost::device));
    if (phase_.sample_time) text += time_cells("sampling", *phase_.sample_time) + '\n';
    if (phase_.schedule_time) text += time_cells("scheduling", *phase_.schedule_time) + '\n';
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
    if (bytes == 0 || cost.seconds == 0) return text + '\n';
    text += fmt::format("{:>10.1f}{:>7.1f}", bytes / 1e6, bytes / 1e9 / cost.seconds);
    if (operations == 0) return text + '\n';
    text += fmt::format("{:>9.2f}{:>7.0f}", operations / 1e9, operations / 1e9 / cost.seconds);
    if (!limits_) return text + '\n';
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
