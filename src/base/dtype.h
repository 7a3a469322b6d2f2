// The formats in which numbers are stored. A row of a tensor is a whole number of its format's blocks.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string_view>

namespace triga {

enum class DType { kF32, kF16, kBF16, kQ8_0, kQ4_0, kQ4_1, kQ6_K };

inline constexpr std::array kAllDTypes = {DType::kF32,  DType::kF16,  DType::kBF16, DType::kQ8_0,
                                          DType::kQ4_0, DType::kQ4_1, DType::kQ6_K};

struct DTypeInfo {
  std::string_view name;  // lower case, as on the command line
  size_t block_values;    // 1 for a float format
  size_t block_bytes;
};

const DTypeInfo& info(DType dtype);

inline std::string_view name(DType dtype) { return info(dtype).name; }
inline bool is_quantized(DType dtype) { return info(dtype).block_values > 1; }

// `count` is a multiple of the block's size.
size_t byte_size(DType dtype, size_t count);

// Ignores case.
std::optional<DType> parse_dtype(std::string_view text);

}  // namespace triga
