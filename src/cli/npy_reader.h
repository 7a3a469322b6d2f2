#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

namespace triga::cli {

struct NpyMatrix {
  size_t rows = 0;
  size_t columns = 0;
  std::vector<float> values;  // [rows, columns]
};

// From a file in NumPy's format. Anything but a matrix of little-endian f32 in C's order is refused; a batch
// of one matrix is that matrix. `name` is for errors.
NpyMatrix parse_npy_matrix(std::string_view bytes, std::string_view name);

}  // namespace triga::cli
