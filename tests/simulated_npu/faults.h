// The faults that lie around an op. Those that change its formula are in the op itself.
#pragma once

#include <ggml.h>

namespace npu {

// Each may crash, abort or hang.
void fail_at_registration();
void fail_before(const ggml_tensor* op);

// `previous` ran just before it in the same submit, or is null.
void spoil_result(const ggml_tensor* op, const ggml_tensor* previous);

}  // namespace npu
