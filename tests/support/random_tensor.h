#pragma once

#include <random>
#include <string>
#include <vector>

#include "base/tensor.h"

namespace triga::test {

std::vector<float> random_floats(std::mt19937& random, size_t count, float deviation = 1);

// A quantised one has random codes over the format's whole range, and scales of both signs.
Tensor random_tensor(std::mt19937& random, DType dtype, Shape shape, float deviation = 1,
                     std::string name = "weight");

}  // namespace triga::test
