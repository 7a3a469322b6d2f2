#pragma once

#include "devices/cpu/kernel_table.h"
#include "devices/cpu/kernels/attention.h"
#include "devices/cpu/kernels/float_matrix.h"
#include "devices/cpu/kernels/quantized_matrix.h"
#include "devices/cpu/kernels/rows.h"

namespace triga::cpu {

template <class S>
MatrixKernels matrix_kernels(DType weights) {
  switch (weights) {
    case DType::kF32: return FloatMatrix<S, F32Pair<S>>::kernels();
    case DType::kF16: return FloatMatrix<S, F16Pair<S>>::kernels();
    case DType::kBF16: return FloatMatrix<S, BF16Pair<S>>::kernels();
    case DType::kQ8_0: return QuantizedMatrix<S, PackedQ8_0<S>>::kernels();
    case DType::kQ4_0: return QuantizedMatrix<S, PackedQ4_0<S>>::kernels();
    case DType::kQ4_1: return QuantizedMatrix<S, PackedQ4_1<S>>::kernels();
    case DType::kQ6_K: return QuantizedMatrix<S, PackedQ6_K<S>>::kernels();
  }
  __builtin_unreachable();
}

template <class S>
AttentionKernels attention_kernels(DType kv) {
  return kv == DType::kF32 ? Attention<S, float>::kernels() : Attention<S, uint16_t>::kernels();
}

// Instantiates every kernel for one instruction set.
template <class Isa>
constexpr KernelTable make_kernel_table(const char* name) {
  using S = Simd<Isa>;
  static_assert(S::kLanes <= kMaxLanes);
  return {name, S::kLanes, matrix_kernels<S>, attention_kernels<S>, RowOps<S>::kernels()};
}

}  // namespace triga::cpu
