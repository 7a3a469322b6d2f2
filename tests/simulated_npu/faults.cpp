#include "simulated_npu/faults.h"

#include <cmath>
#include <csignal>
#include <cstdlib>
#include <string_view>

#include <unistd.h>

#include "simulated_npu/memory.h"
#include "simulated_npu/rows.h"
#include "simulated_npu/settings.h"

namespace npu {
namespace {

// Relative errors, as seen on real devices.
constexpr float kFusionError = 1.2e-2F;
constexpr float kMatmulError = 0.16F;

[[noreturn]] void crash() {
  std::signal(SIGSEGV, SIG_DFL);  // or a sanitizer would make it an ordinary exit
  std::raise(SIGSEGV);
  std::abort();
}

[[noreturn]] void hang() {
  while (true) pause();
}

bool strikes(Fault fault, const ggml_tensor* op, ggml_op by_default) {
  if (!settings().has(fault)) return false;
  return settings().fault_op.empty() ? op->op == by_default : is_named(op, settings().fault_op);
}

const ggml_tensor* viewed(const ggml_tensor* tensor) {
  return tensor->view_src != nullptr ? tensor->view_src : tensor;
}

bool is_fused(const ggml_tensor* first, ggml_op first_op, const ggml_tensor* second, ggml_op second_op) {
  if (first == nullptr || first->op != first_op || second->op != second_op) return false;
  return viewed(second->src[0]) == viewed(first) || viewed(second->src[1]) == viewed(first);
}

bool has_faulty_name(const ggml_tensor* tensor) {
  return std::string_view(tensor->name).find(settings().fault_node) != std::string_view::npos;
}

float error_of(const ggml_tensor* op, const ggml_tensor* previous) {
  const Settings& board = settings();
  if (board.has(Fault::kFusedMatmulAdd) && is_fused(previous, GGML_OP_MUL_MAT, op, GGML_OP_ADD)) {
    return kFusionError;
  }
  for (const ggml_op norm : {GGML_OP_RMS_NORM, GGML_OP_NORM}) {
    if (board.has(Fault::kFusedNormMul) && is_fused(previous, norm, op, GGML_OP_MUL)) return kFusionError;
  }
  if (op->op != GGML_OP_MUL_MAT) return 0;
  const bool by_weight = op->src[0]->op == GGML_OP_NONE;
  if (board.has(Fault::kBatchedMatmul) && by_weight && ggml_nrows(op) > std::llround(board.threshold(1))) {
    return kMatmulError;
  }
  return board.has(Fault::kOneNode) && (has_faulty_name(op) || has_faulty_name(op->src[0])) ? kMatmulError
                                                                                            : 0;
}

// Each value is that much too large or too small, so a later norm does not undo it.
void perturb(const ggml_tensor* op, float error) {
  const Rows results(op);
  for (int64_t index = 0; index < results.count(); ++index) {
    Row row = results.read(results.place(index));
    for (uint32_t i = 0; i < row.size(); ++i) row[i] *= (i * 0x9e3779b9U) >> 31 != 0 ? 1 + error : 1 - error;
    results.write(results.place(index), row.data());
  }
}

}  // namespace

void fail_at_registration() {
  if (settings().has(Fault::kCrashAtRegistration)) crash();
  if (settings().has(Fault::kHangAtRegistration)) hang();
}

void fail_before(const ggml_tensor* op) {
  if (strikes(Fault::kCrash, op, GGML_OP_ROPE)) crash();
  if (strikes(Fault::kHang, op, GGML_OP_ROPE)) hang();
  if (strikes(Fault::kAbortLarge, op, GGML_OP_GLU) &&
      static_cast<double>(ggml_nbytes(op)) > settings().threshold(4096)) {
    GGML_ABORT("simulated NPU: cannot map %zu bytes for %s", ggml_nbytes(op), ggml_op_desc(op));
  }
}

void spoil_result(const ggml_tensor* op, const ggml_tensor* previous) {
  if (const float error = error_of(op, previous); error != 0) perturb(op, error);
  if (settings().has(Fault::kHostRead)) {
    // A copy that stages a result for the host is no cure.
    const bool copies = op->op == GGML_OP_CPY || op->op == GGML_OP_CONT;
    set_unflushed(op, strikes(Fault::kHostRead, op, GGML_OP_GLU) || (copies && is_unflushed(op->src[0])));
  }
}

}  // namespace npu
