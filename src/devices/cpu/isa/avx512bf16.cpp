// Only BF16 weights gain from these instructions, so the rest of the table is AVX-512's.
#include "devices/cpu/isa/avx512.h"
#include "devices/cpu/kernels/make_table.h"

namespace triga::cpu {
namespace {

struct Native;

}  // namespace

constinit const KernelTable avx512bf16_kernels =
    with_bf16_dots<Avx512Bf16<Native>, avx512_kernels>("avx512bf16");

}  // namespace triga::cpu
