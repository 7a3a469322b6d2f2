#pragma once

#include <cstdint>

namespace triga {

// An index into a model's vocabulary.
using TokenId = int32_t;

}  // namespace triga
