#include "diagnose/phase_profile.h"

#include <algorithm>

namespace triga {
namespace {

void add_part(Cost& sum, const Cost& step) {
  sum += step;
  sum.parts.push_back(step.work);
}

}  // namespace

Cost& Cost::operator+=(const Cost& other) {
  calls += other.calls;
  seconds += other.seconds;
  work += other.work;
  offloaded = offloaded || other.offloaded;
  return *this;
}

Cost PhaseProfile::model() const {
  Cost total;
  for (const StepCost& step : steps) add_part(total, step.cost);
  return total;
}

Cost PhaseProfile::host() const {
  Cost total;
  for (const StepCost& step : steps) {
    if (!step.cost.offloaded) add_part(total, step.cost);
  }
  return total;
}

std::vector<NamedCost> PhaseProfile::by(std::string StepCost::* field) const {
  std::vector<NamedCost> sums;
  for (const StepCost& step : steps) {
    auto sum = std::ranges::find(sums, step.*field, &NamedCost::name);
    if (sum == sums.end()) sum = sums.insert(sum, {step.*field, {}});
    add_part(sum->cost, step.cost);
  }
  std::ranges::sort(sums, std::greater(), [](const NamedCost& sum) { return sum.cost.seconds; });
  return sums;
}

}  // namespace triga
