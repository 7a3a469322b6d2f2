#include "base/dtype.h"

#include "base/blocks.h"
#include "base/error.h"
#include "base/spelling.h"

namespace triga {

const DTypeInfo& info(DType dtype) {
  static constexpr std::array<DTypeInfo, kAllDTypes.size()> kInfo = {{
      {"f32", 1, 4},
      {"f16", 1, 2},
      {"bf16", 1, 2},
      {"q8_0", BlockQ8_0::kValues, sizeof(BlockQ8_0)},
      {"q4_0", BlockQ4_0::kValues, sizeof(BlockQ4_0)},
      {"q4_1", BlockQ4_1::kValues, sizeof(BlockQ4_1)},
      {"q6_k", BlockQ6_K::kValues, sizeof(BlockQ6_K)},
  }};
  return kInfo[static_cast<size_t>(dtype)];
}

size_t byte_size(DType dtype, size_t count) {
  const DTypeInfo& format = info(dtype);
  TRIGA_CHECK(count % format.block_values == 0);
  return count / format.block_values * format.block_bytes;
}

std::optional<DType> parse_dtype(std::string_view text) {
  for (const DType dtype : kAllDTypes) {
    if (to_lower(text) == name(dtype)) return dtype;
  }
  return std::nullopt;
}

}  // namespace triga
