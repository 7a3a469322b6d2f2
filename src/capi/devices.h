#pragma once

#include <vector>

#include "capi/returned.h"

namespace triga {
struct DeviceInfo;
class PlacedGraph;
}  // namespace triga

namespace triga::capi {

// Those that run a stage, unless they are there already.
void add_devices_of(const PlacedGraph& stage, std::vector<DeviceInfo>& devices);

const triga_device* const* describe(const std::vector<DeviceInfo>& devices, Returned& returned);

}  // namespace triga::capi
