#include "diagnose/verdict.h"

#include <algorithm>
#include <span>

#include <fmt/core.h>

namespace triga {
namespace {

double arithmetic_seconds(const Work& work, const DeviceLimits& limits) {
  return work.int8_operations / limits.int8_peak + work.bf16_operations / limits.bf16_peak +
         work.f32_operations / limits.f32_peak;
}

std::string in_billions(double rate) { return fmt::format("{:.{}f}", rate / 1e9, rate < 10e9 ? 1 : 0); }

}  // namespace

Verdict judge(const Cost& cost, const DeviceLimits& limits) {
  if (cost.seconds == 0 || cost.offloaded) return {};
  Verdict verdict;
  for (const Work& work : cost.parts.empty() ? std::span(&cost.work, 1) : std::span(cost.parts)) {
    const double memory = work.bytes() / limits.bandwidth;
    const double arithmetic = arithmetic_seconds(work, limits);
    (memory >= arithmetic ? verdict.memory_share : verdict.arithmetic_share) +=
        std::max(memory, arithmetic) / cost.seconds;
  }
  return verdict;
}

std::string describe_verdict(const PhaseProfile& phase, const DeviceLimits& limits) {
  const Cost whole = phase.model();
  const Cost model = phase.host();
  std::string text = phase.name + ": ";
  if (whole.offloaded) {
    text += fmt::format("{:.0f}% of the time is offloaded", 100 * (1 - model.seconds / whole.seconds));
    if (model.work.operations() == 0) return text;
    text += "; the CPU's part is ";
  }
  const Verdict verdict = judge(model, limits);
  const bool by_memory = verdict.bound_by_memory();
  const double limit =
      by_memory ? limits.bandwidth : model.work.operations() / arithmetic_seconds(model.work, limits);
  text += fmt::format("bound by {}, {:.0f}% of {} {}", by_memory ? "memory" : "arithmetic",
                      100 * verdict.share(), in_billions(limit), by_memory ? "GB/s" : "GOP/s");
  if (verdict.share() <= 1) return text;
  if (by_memory && model.work.bytes() / phase.batches <= limits.cache_bytes)
    return text + ". That is over 100% because the model fits in the cache, which is faster than memory";
  return text + fmt::format(". That is over 100%: {}the machine was busier while its limits were measured",
                            by_memory ? "part of the model stayed in the cache, or " : "");
}

}  // namespace triga
