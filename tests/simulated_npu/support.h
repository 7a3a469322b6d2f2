// Which ops each chip takes.
#pragma once

#include "simulated_npu/memory.h"

namespace npu {

// As in ggml's own back ends, a tensor that has no buffer yet is taken to be in the right one.
bool supports(const Session& session, const ggml_tensor* op);

// A leaf, a view, or a result with no values.
bool needs_no_work(const ggml_tensor* op);

// How many tokens the op works on.
int64_t rows_of(const ggml_tensor* op);

}  // namespace npu
