#pragma once

#include <vector>

#include "devices/cpu/kernel_table.h"

namespace triga::cpu {

// The tables that this CPU can run, slowest first.
std::vector<const KernelTable*> runnable_kernels();

// The fastest, or the one that TRIGA_CPU_ISA names. It is an error to name one that cannot run here.
const KernelTable& choose_kernels();

}  // namespace triga::cpu
