// Checks on where a file says that its tensors lie, which every container format needs.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/dtype.h"
#include "base/tensor.h"

namespace triga {

// The bytes that a tensor takes. Throws if that overflows, or if a row is not a whole number of blocks.
uint64_t stored_size(std::string_view file, std::string_view tensor, const Shape& shape,
                     const DTypeInfo& format);

struct TensorExtent {
  std::string_view tensor;
  uint64_t offset = 0;  // from the start of the file's data
  uint64_t size = 0;
};

// Throws unless all extents lie within the file's `data_size` bytes of data, and no two share a byte.
void check_extents(std::string_view file, std::vector<TensorExtent> extents, uint64_t data_size);

}  // namespace triga
