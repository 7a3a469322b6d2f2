#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "models/weights.h"

namespace triga {

// A small linear with a bias, which the host works out from its stored values, whatever the weights' dtype.
struct HostLinear {
  HostLinear(WeightSource& source, const std::string& name, size_t rows, size_t columns);

  // x: [columns]. y: [rows].
  void apply(std::span<const float> x, std::span<float> y) const;

  std::vector<float> weight;  // [rows, columns]
  std::vector<float> bias;    // [rows]
};

}  // namespace triga
