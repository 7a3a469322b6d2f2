// One safetensors file: the length of a JSON header, the header, then the tensors' bytes.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "base/tensor.h"

namespace triga {

// In the header's order, under its names. `file` stands for the storage in errors.
std::vector<Tensor> read_safetensors(const std::shared_ptr<const Storage>& storage, std::string_view file);

}  // namespace triga
