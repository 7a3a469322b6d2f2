#include "placement/costs.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace triga {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

double real(size_t count) { return static_cast<double>(count); }

double seconds_at(const DeviceCosts::Curve& curve, double rows) {
  if (curve.empty()) return kInfinity;
  const auto above =
      std::ranges::find_if(curve, [&](const DeviceCosts::Point& point) { return real(point.rows) >= rows; });
  if (above == curve.begin()) return above->seconds;
  const DeviceCosts::Point& below = *(above - 1);
  if (above == curve.end()) return below.seconds * rows / real(below.rows);
  return std::lerp(below.seconds, above->seconds, (rows - real(below.rows)) / real(above->rows - below.rows));
}

double product_seconds(const DeviceCosts& costs, const Weight& weight, double rows) {
  const auto curve = costs.linear.find(weight.dtype);
  return curve == costs.linear.end()
             ? kInfinity
             : real(weight.rows() * weight.columns()) * seconds_at(curve->second, rows);
}

// The rows are spread evenly over as many experts as they are expected to choose.
double experts_seconds(const DeviceCosts& costs, const op::MixExperts& mix, size_t rows) {
  const double experts = real(mix.experts.size());
  const double used = experts * (1 - std::pow(1 - real(mix.chosen) / experts, real(rows)));
  const auto& [gate, up, down] = mix.experts[0];
  double seconds = real(rows * mix.chosen * (gate.rows() + down.rows())) * costs.per_value;
  for (const Weight* weight : {&gate, &up, &down})
    seconds += used * product_seconds(costs, *weight, real(rows * mix.chosen) / used);
  return seconds;
}

}  // namespace

double DeviceCosts::node_seconds(const Node& node, size_t rows, size_t seen) const {
  if (rows == 0 || std::holds_alternative<op::Input>(node.op)) return 0;
  if (const auto* product = std::get_if<op::Linear>(&node.op))
    return per_node + product_seconds(*this, product->weight, real(rows));
  if (const auto* mix = std::get_if<op::MixExperts>(&node.op))
    return per_node + experts_seconds(*this, *mix, rows);
  if (const auto* attend = std::get_if<op::PagedAttention>(&node.op)) {
    if (attend->window != 0) seen = std::min(seen, attend->window);
    if (attend->reads_memory && attend->memory_slots != 0) seen = attend->memory_slots;
    return per_node + real(node.width * std::max<size_t>(seen, 1)) * seconds_at(attention, real(rows));
  }
  if (std::holds_alternative<op::DenseAttention>(node.op))
    return dense_attention ? per_node + real(node.width * rows) * seconds_at(*dense_attention, real(rows))
                           : kInfinity;
  if (const auto* merge = std::get_if<op::MergeRows>(&node.op); merge != nullptr && merge->average)
    rows *= merge->count;
  if (const auto* rule = std::get_if<op::DeltaRule>(&node.op))
    return delta_rule ? per_node + real(rule->state().floats) * seconds_at(*delta_rule, real(rows))
                      : kInfinity;
  // A convolution's state counts as rows.
  const std::optional<StatePart> state = node.state();
  return per_node + real(node.width * rows + (state ? state->floats : 0)) * per_value;
}

}  // namespace triga
