// Our tuned kernels. For one instruction set, a sequence's results are bit-identical whatever the batch, the
// chunking, the block size, the fusion or the number of threads.
#pragma once

#include <memory>

#include "devices/cpu/kernel_table.h"
#include "devices/device.h"

namespace triga {

// With 0 threads it takes as many as the machine runs at full speed. `pinned_cpus` is as for ThreadPool.
std::unique_ptr<Device> make_cpu_device(const cpu::KernelTable& kernels, size_t threads,
                                        std::span<const size_t> pinned_cpus = {});

}  // namespace triga
