#include "devices/cpu/isa/avx512.h"

#include "devices/cpu/kernels/make_table.h"

namespace triga::cpu {
namespace {

struct Native;

}  // namespace

constinit const KernelTable avx512_kernels = make_kernel_table<Avx512<Native>>("avx512");

}  // namespace triga::cpu
