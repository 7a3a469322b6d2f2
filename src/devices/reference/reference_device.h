// Every op in the plainest scalar code, on dequantised weights, with sums in double. It defines what an op
// means, and is the oracle for every other device. It is slow, and shares no arithmetic with them.
#pragma once

#include <memory>

#include "devices/device.h"

namespace triga {

std::unique_ptr<Device> make_reference_device();

}  // namespace triga
