#pragma once

#include "devices/cpu/kernel_table.h"
#include "devices/cpu/kernels/attention.h"
#include "devices/cpu/kernels/bf16_dot_matrix.h"
#include "devices/cpu/kernels/dense_attention.h"
#include "devices/cpu/kernels/float_matrix.h"
#include "devices/cpu/kernels/grouped_matrix.h"
#include "devices/cpu/kernels/probes.h"
#include "devices/cpu/kernels/quantized_matrix.h"
#include "devices/cpu/kernels/recurrent.h"
#include "devices/cpu/kernels/rows.h"

namespace triga::cpu {

template <class S>
MatrixKernels matrix_kernels(DType weights) {
  if (weights == DType::kF32) return FloatMatrix<S, F32Pair<S>>::kernels();
  if (weights == DType::kF16) return FloatMatrix<S, F16Pair<S>>::kernels();
  if (weights == DType::kBF16) return FloatMatrix<S, BF16Pair<S>>::kernels();
  return visit_block(weights, []<class Block>() { return QuantizedMatrix<S, Block>::kernels(); });
}

template <class S>
MatrixKernels grouped_kernels(const GroupForm& form) {
  return form.bits == 4 ? GroupedProduct<S, 4>::kernels(form.runs) : GroupedProduct<S, 8>::kernels(form.runs);
}

template <class S>
AttentionKernels attention_kernels(DType kv) {
  if (kv == DType::kQ8_0) return Attention<S, int8_t>::kernels();
  return kv == DType::kF32 ? Attention<S, float>::kernels() : Attention<S, uint16_t>::kernels();
}

template <class S>
DenseKernels dense_kernels(bool /*may_use_bf16*/) {
  return DenseAttention<S, F32Words<S>>::kernels();
}

// Instantiates every kernel for one instruction set.
template <class Isa>
constexpr KernelTable make_kernel_table(const char* name) {
  using S = Simd<Isa>;
  static_assert(S::kLanes <= kMaxLanes);
  return {name,
          S::kLanes,
          S::kByteBias == 0,
          matrix_kernels<S>,
          grouped_kernels<S>,
          attention_kernels<S>,
          dense_kernels<S>,
          RowOps<S>::kernels(),
          Recurrent<S>::kernels(),
          Probes<S>::kernels()};
}

// For an Isa that adds dot_bf16 to the one behind kBase, whose quantised kernels need no second copy.
template <class Isa, const KernelTable& kBase>
constexpr KernelTable with_bf16_dots(const char* name) {
  using S = Simd<Isa>;
  const auto matrix = [](DType weights) {
    return weights == DType::kBF16 ? Bf16DotMatrix<S>::kernels() : kBase.matrix(weights);
  };
  const auto grouped = [](const GroupForm& form) { return kBase.grouped(form); };
  const auto attention = [](DType kv) { return kBase.attention(kv); };
  const auto dense = [](bool may_use_bf16) {
    return may_use_bf16 ? DenseAttention<S, Bf16Words<S>>::kernels() : kBase.dense_attention(false);
  };
  return {name,
          S::kLanes,
          S::kByteBias == 0,
          matrix,
          grouped,
          attention,
          dense,
          RowOps<S>::kernels(),
          Recurrent<S>::kernels(),
          Probes<S>::kernels(),
          &kBase};
}

}  // namespace triga::cpu
