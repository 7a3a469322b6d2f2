#include "devices/cpu/isa/avx2.h"
#include "devices/cpu/kernels/make_table.h"

namespace triga::cpu {
namespace {

struct Native;

}  // namespace

constinit const KernelTable avxvnni_kernels = make_kernel_table<AvxVnni<Native>>("avxvnni");

}  // namespace triga::cpu
