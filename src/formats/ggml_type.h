// The tensor types that a GGUF can hold, whether or not Triga computes with them.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "base/dtype.h"

namespace triga {

struct GgmlType {
  uint32_t id;
  DTypeInfo format;  // its name is in upper case, as in the names of files
  std::optional<DType> dtype;
};

std::span<const GgmlType> ggml_types();

// Null for an id that is retired, or newer than the table.
const GgmlType* find_ggml_type(uint32_t id);

}  // namespace triga
