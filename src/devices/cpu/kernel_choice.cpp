#include "devices/cpu/kernel_choice.h"

#include <string>

#include "base/error.h"
#include "platform/cpu_features.h"
#include "platform/files.h"

namespace triga::cpu {

std::vector<const KernelTable*> runnable_kernels() {
  std::vector<const KernelTable*> tables = {&portable_kernels};
#if defined(__x86_64__)
  const CpuFeatures features = cpu_features();
  if (features.avx2) tables.push_back(&avx2_kernels);
  if (features.avx_vnni) tables.push_back(&avxvnni_kernels);
  if (features.avx512_vnni) tables.push_back(&avx512_kernels);
  if (features.avx512_bf16) tables.push_back(&avx512bf16_kernels);
#elif defined(__aarch64__)
  const CpuFeatures features = cpu_features();
  tables.push_back(&neon_kernels);
  if (features.dotprod) tables.push_back(&dotprod_kernels);
  if (features.i8mm) tables.push_back(&i8mm_kernels);
#endif
  return tables;
}

const KernelTable& choose_kernels() {
  const std::vector<const KernelTable*> tables = runnable_kernels();
  const auto wanted = get_env("TRIGA_CPU_ISA");
  if (!wanted) return *tables.back();

  std::string choices;
  for (const KernelTable* table : tables) {
    if (*wanted == table->isa) return *table;
    choices.append(choices.empty() ? "" : ", ").append(table->isa);
  }
  fail(ErrorKind::kUnsupported, "TRIGA_CPU_ISA is {}, and the kernels that run on this CPU are: {}",
       quote(*wanted), choices);
}

}  // namespace triga::cpu
