#pragma once

#include <cstddef>
#include <span>
#include <tuple>
#include <vector>

#include "base/tensor.h"

namespace triga {

// A matrix, and the format in which a device is to hold it. Rows are converted as they are read, so a
// converted model is never in memory twice.
struct Weight {
  Tensor stored;  // [rows, columns]
  DType dtype = stored.dtype;

  size_t rows() const { return stored.shape[0]; }
  size_t columns() const { return stored.shape[1]; }

  // Equal for weights that are one matrix, as a tied embedding and head are.
  using Key = std::tuple<const std::byte*, size_t, size_t, DType>;
  Key key() const { return {stored.bytes.data(), rows(), columns(), dtype}; }

  // Rows in `dtype`: the stored bytes if no conversion is needed, else a view of `scratch`.
  // Throws if a value does not fit `dtype`.
  std::span<const std::byte> read(size_t first_row, size_t count, std::vector<std::byte>& scratch) const;

  // Lets the system take back the memory behind these stored rows.
  void evict(size_t first_row, size_t count) const;
};

}  // namespace triga
