// How long the simulated board takes. A call lasts that long, or as long as this CPU needs if that is longer.
#pragma once

#include <cstddef>

#include <ggml.h>

namespace npu {

double now();  // in seconds
void wait_until(double time);

double copy_seconds(size_t bytes);
double op_seconds(const ggml_tensor* op);

}  // namespace npu
