#include "devices/ggml/accelerator.h"

#include <algorithm>

#include "base/spelling.h"
#include "devices/ggml/ggml_log.h"
#include "platform/resources.h"

namespace triga::bridge {

void Accelerator::lose(const std::string& cause) {
  if (!loss_) loss_ = cause;
  fail(ErrorKind::kDevice, "the device {} was lost: {}", info_.id, *loss_);
}

void Accelerator::fail_to_allocate(std::string_view what) const {
  take_ggml_error();
  fail(ErrorKind::kOutOfMemory, "{} has no memory for {}; it holds {} already", info_.id, what,
       format_bytes(held_bytes_));
}

size_t Accelerator::free_memory() {
  return ask([&] {
    size_t free = 0;
    size_t total = 0;
    ggml_backend_dev_memory(handle_, &free, &total);
    const bool shares_host_memory = total == 0 || info_.software || info_.kind == "npu" ||
                                    ggml_backend_dev_type(handle_) == GGML_BACKEND_DEVICE_TYPE_IGPU;
    if (total == 0) free = total = facts_.memory != 0 ? facts_.memory : SIZE_MAX;
    // Several back ends report all of their memory as free, whatever they hold.
    free = std::min(free, total - std::min(total, held_bytes_));
    return shares_host_memory ? std::min(free, available_memory()) : free;
  });
}

Allocation::Allocation(Accelerator& device, ggml_backend_buffer_type_t type, size_t most_tensors)
    : device_(device), type_(type), context_(make_context(most_tensors * ggml_tensor_overhead())) {}

Allocation::~Allocation() {
  if (buffer_ == nullptr) return;
  device_.release([&] {
    device_.count_resize(ggml_backend_buffer_get_size(buffer_), 0);
    ggml_backend_buffer_free(buffer_);
  });
}

void Allocation::allocate(ggml_backend_buffer_usage usage, std::string_view what) {
  size_t bytes = 0;
  for (ggml_tensor* tensor = ggml_get_first_tensor(context()); tensor != nullptr;
       tensor = ggml_get_next_tensor(context(), tensor)) {
    bytes += ggml_nbytes(tensor);
  }
  if (bytes == 0) return;
  buffer_ = ggml_backend_alloc_ctx_tensors_from_buft(context(), type_);
  if (buffer_ == nullptr) device_.fail_to_allocate(fmt::format("{} of {}", format_bytes(bytes), what));
  ggml_backend_buffer_set_usage(buffer_, usage);
  device_.count_resize(0, ggml_backend_buffer_get_size(buffer_));
}

}  // namespace triga::bridge
