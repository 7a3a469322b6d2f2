#include "devices/cpu/isa/neon.h"

#include "devices/cpu/kernels/make_table.h"

namespace triga::cpu {
namespace {

struct Native;

}  // namespace

constinit const KernelTable neon_kernels = make_kernel_table<Neon<Native>>("neon");

}  // namespace triga::cpu
