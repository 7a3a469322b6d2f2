#include "devices/cpu/isa/dotprod.h"

#include "devices/cpu/kernels/make_table.h"

namespace triga::cpu {
namespace {

struct Native;

}  // namespace

constinit const KernelTable dotprod_kernels = make_kernel_table<DotProd<Native>>("dotprod");

}  // namespace triga::cpu
