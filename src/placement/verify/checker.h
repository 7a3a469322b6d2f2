// Checks a device in this process. It walks the model once, and holds the values of about one layer.
#pragma once

#include "devices/device.h"
#include "placement/verify/check_log.h"

namespace triga::verify {

// It goes on from `so_far`, and tries nothing again that has a verdict there.
// Throws kDevice if the device fails.
void check_device(Device& device, const Graph& graph, const Settings& settings, CheckLog so_far,
                  const Listener& listener);

}  // namespace triga::verify
