#pragma once

#include <memory>

#include "devices/ggml/accelerator.h"

namespace triga::bridge {

// Throws kDevice.
std::unique_ptr<Device> open_device(Accelerator& accelerator);

}  // namespace triga::bridge
