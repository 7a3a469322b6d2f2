#pragma once

#include <vector>

#include "capi/returned.h"

namespace triga {
struct DeviceInfo;
}  // namespace triga

namespace triga::capi {

const triga_device* const* describe(const std::vector<DeviceInfo>& devices, Returned& returned);

}  // namespace triga::capi
