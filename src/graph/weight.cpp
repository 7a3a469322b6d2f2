#include "graph/weight.h"

#include "base/error.h"
#include "base/quantize.h"

namespace triga {

std::span<const std::byte> Weight::read(size_t first_row, size_t count,
                                        std::vector<std::byte>& scratch) const {
  const size_t stored_row_bytes = stored.row_bytes();
  const auto source = stored.bytes.subspan(first_row * stored_row_bytes, count * stored_row_bytes);
  if (dtype == stored.dtype) return source;

  const size_t row_bytes = byte_size(dtype, columns());
  scratch.resize(count * row_bytes);
  std::vector<float> values(columns());
  for (size_t row = 0; row < count; ++row) {
    dequantize(stored.dtype, &source[row * stored_row_bytes], values);
    if (!quantize(dtype, values, &scratch[row * row_bytes])) {
      fail(ErrorKind::kInvalidArgument,
           "cannot convert {} to {}: row {} has a value that is too large or not finite", quote(stored.name),
           name(dtype), first_row + row);
    }
  }
  return scratch;
}

void Weight::evict(size_t first_row, size_t count) const {
  stored.storage->evict(stored.bytes.subspan(first_row * stored.row_bytes(), count * stored.row_bytes()));
}

}  // namespace triga
