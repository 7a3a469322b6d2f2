#include "placement/costs.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace triga {
namespace {

double seconds_at(const DeviceCosts::Curve& curve, size_t rows) {
  if (curve.empty()) return std::numeric_limits<double>::infinity();
  const auto above = std::ranges::lower_bound(curve, rows, {}, &DeviceCosts::Point::rows);
  if (above == curve.begin()) return above->seconds;
  const DeviceCosts::Point& below = *(above - 1);
  if (above == curve.end())
    return below.seconds * static_cast<double>(rows) / static_cast<double>(below.rows);
  return std::lerp(below.seconds, above->seconds,
                   static_cast<double>(rows - below.rows) / static_cast<double>(above->rows - below.rows));
}

}  // namespace

double DeviceCosts::node_seconds(const Node& node, size_t rows, size_t seen) const {
  if (rows == 0 || std::holds_alternative<op::Input>(node.op)) return 0;
  const auto width = static_cast<double>(node.width);
  if (const auto* product = std::get_if<op::Linear>(&node.op)) {
    const auto curve = linear.find(product->weight.dtype);
    if (curve == linear.end()) return std::numeric_limits<double>::infinity();
    return per_node +
           width * static_cast<double>(product->weight.columns()) * seconds_at(curve->second, rows);
  }
  if (const auto* attend = std::get_if<op::PagedAttention>(&node.op)) {
    if (attend->window != 0) seen = std::min(seen, attend->window);
    return per_node + width * static_cast<double>(std::max<size_t>(seen, 1)) * seconds_at(attention, rows);
  }
  return per_node + width * static_cast<double>(rows) * per_value;
}

}  // namespace triga
