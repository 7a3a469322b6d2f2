// An open device, which takes submits.
#pragma once

#include "simulated_npu/memory.h"

namespace npu {

ggml_backend_t open_stream(Session& session);

// Of its last submit: quantise, submit, compute and dequantise. Only ORK tells them.
bool last_call_times(ggml_backend_t backend, double seconds[4]);

}  // namespace npu
