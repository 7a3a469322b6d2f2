#include "simulated_npu/support.h"

#include <algorithm>

#include "simulated_npu/rows.h"
#include "simulated_npu/settings.h"

namespace npu {
namespace {

constexpr int64_t kHtpMostWeightRows = 32768;
constexpr int64_t kOrkMostWeightRows = 16384;
constexpr int64_t kHtpMostDeltaHeadSize = 128;

bool is_f32(const ggml_tensor* tensor) { return tensor->type == GGML_TYPE_F32; }
bool is_f16(const ggml_tensor* tensor) { return tensor->type == GGML_TYPE_F16; }
bool is_float(const ggml_tensor* tensor) { return is_f32(tensor) || is_f16(tensor); }
bool is_dense_f32(const ggml_tensor* tensor) { return is_f32(tensor) && ggml_is_contiguous(tensor); }

template <class Kind>
bool is_one_of(Kind kind, std::initializer_list<Kind> kinds) {
  return std::ranges::count(kinds, kind) != 0;
}

bool ork_supports(const ggml_tensor* op) {
  if (op->op != GGML_OP_MUL_MAT) return false;
  const ggml_tensor* weight = op->src[0];
  return ggml_is_contiguous(weight) && is_dense_f32(op->src[1]) && weight->ne[0] % 32 == 0 &&
         weight->ne[1] % 64 == 0 && weight->ne[1] <= kOrkMostWeightRows &&
         (is_f32(weight) || ggml_get_type_traits(weight->type)->to_float != nullptr);
}

bool htp_supports_matmul(const ggml_tensor* weight, const ggml_tensor* x) {
  if (!is_float(x)) return false;
  switch (weight->type) {
    case GGML_TYPE_F32:
    case GGML_TYPE_F16: return !ggml_is_transposed(weight);
    case GGML_TYPE_Q4_0:
    case GGML_TYPE_Q4_1:
    case GGML_TYPE_Q8_0:
    case GGML_TYPE_IQ4_NL:
    case GGML_TYPE_MXFP4:
      if (settings().repack && buffer_of(weight) != nullptr && !is_repacked(weight)) return false;
      return weight->view_src == nullptr && weight->ne[1] <= kHtpMostWeightRows;
    default: return false;
  }
}

bool htp_supports_rope(const ggml_tensor* op) {
  const auto mode = parameter<int32_t>(op, 2);
  const bool yarn_ramp = parameter<float>(op, 7) != 0;
  return is_dense_f32(op->src[0]) && !yarn_ramp &&
         (mode == GGML_ROPE_TYPE_NORMAL || mode == GGML_ROPE_TYPE_NEOX);
}

bool htp_supports_flash_attention(const ggml_tensor* op) {
  const bool alibi_or_soft_cap = parameter<float>(op, 1) != 0 || parameter<float>(op, 2) != 0;
  const bool sinks = op->src[4] != nullptr;
  return is_float(op->src[0]) && is_f16(op->src[1]) && is_f16(op->src[2]) && !alibi_or_soft_cap && !sinks;
}

bool htp_supports_softmax(const ggml_tensor* op) {
  const bool alibi_or_sinks = parameter<float>(op, 1) != 0 || op->src[2] != nullptr;
  return is_dense_f32(op->src[0]) && (op->ne[0] % 32 == 0 || op->src[1] == nullptr) && !alibi_or_sinks;
}

bool htp_supports(const ggml_tensor* op) {
  const ggml_tensor* a = op->src[0];
  const ggml_tensor* b = op->src[1];
  switch (op->op) {
    case GGML_OP_MUL_MAT:
    case GGML_OP_MUL_MAT_ID: return htp_supports_matmul(a, b);
    case GGML_OP_SSM_CONV: return is_dense_f32(a) && is_dense_f32(b);
    case GGML_OP_GATED_DELTA_NET: return a->ne[0] <= kHtpMostDeltaHeadSize && op->src[3]->ne[0] == 1;
    case GGML_OP_ARGSORT: return is_dense_f32(a) && parameter<int32_t>(op, 0) == GGML_SORT_ORDER_DESC;
    case GGML_OP_REPEAT: return is_f32(a) && a->ne[0] == op->ne[0];
    case GGML_OP_ROPE: return htp_supports_rope(op);
    case GGML_OP_FLASH_ATTN_EXT: return htp_supports_flash_attention(op);
    case GGML_OP_SOFT_MAX: return htp_supports_softmax(op);
    case GGML_OP_ADD:
    case GGML_OP_MUL: return is_float(a) && b->type == a->type && !ggml_is_permuted(b);
    case GGML_OP_SCALE:
    case GGML_OP_NORM:
    case GGML_OP_RMS_NORM: return is_f32(a);
    case GGML_OP_UNARY:
      return is_one_of(ggml_get_unary_op(op),
                       {GGML_UNARY_OP_SILU, GGML_UNARY_OP_SIGMOID, GGML_UNARY_OP_SOFTPLUS, GGML_UNARY_OP_GELU,
                        GGML_UNARY_OP_GELU_ERF}) &&
             is_dense_f32(a);
    case GGML_OP_GLU:
      return is_one_of(ggml_get_glu_op(op), {GGML_GLU_OP_SWIGLU, GGML_GLU_OP_GEGLU}) && b != nullptr &&
             is_dense_f32(a) && is_dense_f32(b);
    case GGML_OP_GET_ROWS:
    case GGML_OP_SET_ROWS:
    case GGML_OP_CPY:
    case GGML_OP_CONT:
    case GGML_OP_CONCAT: return is_float(a) && is_float(op);
    default: return false;
  }
}

bool refused_by_setting(const ggml_tensor* op) {
  const int64_t rows = rows_of(op);
  return std::ranges::any_of(settings().refusals, [&](const Refusal& refusal) {
    return is_named(op, refusal.op) && rows >= refusal.first_rows && rows <= refusal.last_rows;
  });
}

}  // namespace

bool needs_no_work(const ggml_tensor* op) {
  switch (op->op) {
    case GGML_OP_NONE:
    case GGML_OP_RESHAPE:
    case GGML_OP_VIEW:
    case GGML_OP_PERMUTE:
    case GGML_OP_TRANSPOSE: return true;
    default: return ggml_is_empty(op);
  }
}

int64_t rows_of(const ggml_tensor* op) {
  switch (op->op) {
    case GGML_OP_ROPE:
    case GGML_OP_MUL_MAT_ID:
    case GGML_OP_FLASH_ATTN_EXT: return op->ne[2];
    case GGML_OP_SET_ROWS: return op->src[0]->ne[1];
    case GGML_OP_GATED_DELTA_NET: return op->src[2]->ne[2];
    default: return op->ne[1];
  }
}

bool supports(const Session& session, const ggml_tensor* op) {
  if (needs_no_work(op)) return true;
  const auto reachable = [&](const ggml_tensor* tensor) {
    return tensor == nullptr || buffer_of(tensor) == nullptr || can_reach(session, buffer_of(tensor)->type);
  };
  if (!reachable(op) || !std::ranges::all_of(op->src, reachable) || refused_by_setting(op)) return false;
  return settings().chip == Chip::kOrk ? ork_supports(op) : htp_supports(op);
}

}  // namespace npu
