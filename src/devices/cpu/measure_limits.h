#pragma once

#include "devices/cpu/kernel_table.h"
#include "devices/device.h"
#include "platform/thread_pool.h"

namespace triga::cpu {

// What these threads reach together with these instructions: the best of several runs of each probe.
DeviceLimits measure_limits(const ProbeKernels& probes, ThreadPool& pool);

}  // namespace triga::cpu
