#include "formats/tensor_layout.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace triga {

uint64_t stored_size(std::string_view file, std::string_view tensor, const Shape& shape,
                     const DTypeInfo& format) {
  const size_t columns = shape.empty() ? 1 : shape.back();
  if (columns % format.block_values != 0) {
    fail(ErrorKind::kInvalidFile, "{}: tensor {} has rows of {} values, but {} needs a multiple of {}", file,
         quote(tensor), columns, format.name, format.block_values);
  }
  // An axis of 0 counts as 1 here, so that no product of some of the axes can overflow later.
  uint64_t bound = format.block_bytes;
  for (const size_t axis : shape) {
    if (__builtin_mul_overflow(bound, std::max<uint64_t>(axis, 1), &bound)) {
      fail(ErrorKind::kInvalidFile, "{}: tensor {} has the shape {}, whose size overflows", file,
           quote(tensor), describe(shape));
    }
  }
  return std::ranges::count(shape, size_t{0}) > 0 ? 0 : bound / format.block_values;
}

void check_extents(std::string_view file, std::vector<TensorExtent> extents, uint64_t data_size) {
  std::ranges::sort(extents, {}, [](const TensorExtent& one) { return std::pair(one.offset, one.size); });
  TensorExtent previous;
  for (const TensorExtent& extent : extents) {
    if (extent.offset > data_size || extent.size > data_size - extent.offset) {
      fail(
          ErrorKind::kInvalidFile,
          "{} is cut off: tensor {} needs {} bytes at offset {}, but the data ends at {}. Download it again.",
          file, quote(extent.tensor), extent.size, extent.offset, data_size);
    }
    if (extent.size == 0) continue;
    if (extent.offset < previous.offset + previous.size) {
      fail(ErrorKind::kInvalidFile, "{}: tensors {} and {} overlap at offset {}", file,
           quote(previous.tensor), quote(extent.tensor), extent.offset);
    }
    previous = extent;
  }
}

}  // namespace triga
