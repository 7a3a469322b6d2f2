// Who a ggml device is, as far as can be known from outside its back end.
#pragma once

#include <filesystem>

#include <ggml-backend.h>

#include "devices/device.h"
#include "devices/ggml/backend_settings.h"

namespace triga::bridge {

// `file` is its back end's. Call it right after that has registered, when the driver's libraries are loaded.
DeviceInfo identify(ggml_backend_dev_t device, const std::filesystem::path& file,
                    const BackendSettings& settings);

}  // namespace triga::bridge
