#include "devices/cpu/isa/avx2.h"

#include "devices/cpu/kernels/make_table.h"

namespace triga::cpu {
namespace {

struct Native;

}  // namespace

constinit const KernelTable avx2_kernels = make_kernel_table<Avx2<Native>>("avx2");

}  // namespace triga::cpu
