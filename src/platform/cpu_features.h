#pragma once

#include <string>

namespace triga {

// What both the processor and the operating system support.
struct CpuFeatures {
  bool avx2 = false;  // with FMA and F16C
  bool avx_vnni = false;
  bool avx512_vnni = false;  // with AVX-512 F, BW, DQ and VL
  bool avx512_bf16 = false;  // with all of those

  // 64-bit ARM, where NEON is always present.
  bool dotprod = false;
  bool i8mm = false;  // with dotprod
};

CpuFeatures cpu_features();

// Such as "AMD Ryzen 7 7840U".
std::string cpu_name();

}  // namespace triga
