#include "engine/pooler.h"

#include <cmath>
#include <numeric>

namespace triga {

Pooler::Pooler(Pooling pooling, size_t prompt_tokens, size_t width)
    : first_token_(pooling == Pooling::kLast && prompt_tokens != 0 ? prompt_tokens - 1 : 0),
      rows_wanted_(pooling == Pooling::kMean ? prompt_tokens : 1),
      sums_(width) {}

void Pooler::add(std::span<const float> rows) {
  for (; rows_wanted_ != 0 && !rows.empty(); --rows_wanted_, rows = rows.subspan(sums_.size())) {
    for (size_t i = 0; i < sums_.size(); ++i) sums_[i] += rows[i];
  }
}

std::vector<float> Pooler::embedding() const {
  const double length = std::sqrt(std::inner_product(sums_.begin(), sums_.end(), sums_.begin(), 0.0));
  std::vector<float> result(sums_.size());
  for (size_t i = 0; i < sums_.size() && length != 0; ++i) result[i] = static_cast<float>(sums_[i] / length);
  return result;
}

}  // namespace triga
