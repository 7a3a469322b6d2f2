// A session's memory. On HTP a tensor's `data` is an address on the device: the host crashes if it touches
// it.
#pragma once

#include <atomic>
#include <cstddef>
#include <string>

#include "simulated_npu/backend_abi.h"

namespace npu {

struct Session {
  explicit Session(std::string id);

  std::string name;
  std::string repack_name;
  std::atomic<size_t> bytes_in_use = 0;

  ggml_backend_device device{};  // its context, and that of each buffer type, is this
  ggml_backend_buffer_type plain;
  ggml_backend_buffer_type repack;  // for quantised weights
  ggml_backend_buffer_type_t extra_types[2] = {&repack, nullptr};
};

bool can_reach(const Session& session, ggml_backend_buffer_type_t type);

// Null for a tensor that is not allocated yet.
ggml_backend_buffer_t buffer_of(const ggml_tensor* tensor);
bool is_repacked(const ggml_tensor* tensor);

// Where this process really keeps the tensor.
std::byte* locate(const ggml_tensor* tensor);

// An unflushed tensor is right on the device, but half of its cache lines never reach the host.
void set_unflushed(const ggml_tensor* tensor, bool unflushed);
bool is_unflushed(const ggml_tensor* tensor);

}  // namespace npu
