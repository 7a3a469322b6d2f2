#include "models/policies/host_linear.h"

#include "base/error.h"

namespace triga {

HostLinear::HostLinear(WeightSource& source, const std::string& name, size_t rows, size_t columns)
    : weight(source.values(name + ".weight", {rows, columns})), bias(source.values(name + ".bias", {rows})) {}

void HostLinear::apply(std::span<const float> x, std::span<float> y) const {
  TRIGA_CHECK(y.size() == bias.size() && x.size() * y.size() == weight.size());
  const float* next = weight.data();
  for (size_t row = 0; row < y.size(); ++row) {
    double sum = bias[row];
    for (const double value : x) sum += value * *next++;
    y[row] = static_cast<float>(sum);
  }
}

}  // namespace triga
