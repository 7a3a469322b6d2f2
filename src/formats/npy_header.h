// What a file in NumPy's format says of the matrix that it holds.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace triga {

struct NpyHeader {
  std::string dtype;  // such as "<f4"; empty for a record
  size_t rows = 0;
  size_t columns = 0;
};

// Leaves only the data in `bytes`, whose length it does not check. Anything but a matrix in C's order is
// refused; a batch of one matrix is that matrix. `name` is for errors.
NpyHeader take_npy_matrix_header(std::string_view& bytes, std::string_view name);

}  // namespace triga
