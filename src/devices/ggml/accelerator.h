// One of ggml's devices. There is one of these for it in a process, however many models use it.
#pragma once

#include <mutex>
#include <new>
#include <optional>
#include <string>
#include <utility>

#include <ggml-backend.h>

#include "base/error.h"
#include "devices/device.h"
#include "devices/ggml/backend_facts.h"
#include "devices/ggml/tensors.h"

namespace triga::bridge {

class Accelerator {
 public:
  Accelerator(ggml_backend_dev_t handle, DeviceInfo info, const BackendFacts& facts)
      : handle_(handle), info_(std::move(info)), facts_(facts) {}

  ggml_backend_dev_t handle() const { return handle_; }
  const DeviceInfo& info() const { return info_; }
  const BackendFacts& facts() const { return facts_; }

  // One of the back end's optional functions, or null.
  template <class Function>
  Function* extension(const char* name) const {
    return reinterpret_cast<Function*>(
        ggml_backend_reg_get_proc_address(ggml_backend_dev_backend_reg(handle_), name));
  }

  // Every call into the back end is made through one of these three. They take turns, since Hexagon and
  // OpenCL have one queue for all users of a device, and they take an exception of the driver's for its loss.
  template <class Action>
  auto ask(Action action) {
    const std::lock_guard lock(mutex_);
    try {
      return action();
    } catch (const Error&) {
      throw;
    } catch (const std::bad_alloc&) {
      throw;
    } catch (const std::exception& failure) {
      lose(failure.what());
    }
  }

  // For work, which a lost device is given no more of.
  template <class Action>
  auto use(Action action) {
    return ask([&] {
      if (loss_) lose(*loss_);
      return action();
    });
  }

  // For destructors.
  template <class Action>
  void release(Action action) noexcept {
    const std::lock_guard lock(mutex_);
    try {
      action();
    } catch (const std::exception& failure) {
      if (!loss_) loss_ = failure.what();
    }
  }

  // These are called within one of the above. `lose` throws kDevice.
  [[noreturn]] void lose(const std::string& cause);
  [[noreturn]] void fail_to_allocate(std::string_view what) const;
  void count_resize(size_t from, size_t to) { held_bytes_ += to - from; }

  size_t free_memory();

 private:
  ggml_backend_dev_t handle_;
  DeviceInfo info_;
  const BackendFacts& facts_;
  std::recursive_mutex mutex_;
  std::optional<std::string> loss_;
  size_t held_bytes_ = 0;
};

// Tensors that stay on the device: first made in context(), and then allocated together.
class Allocation {
 public:
  Allocation(Accelerator& device, ggml_backend_buffer_type_t type, size_t most_tensors);
  ~Allocation();
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;

  ggml_context* context() const { return context_.get(); }

  // In as many buffers as the type's greatest size calls for. Throws kOutOfMemory, naming `what`.
  void allocate(ggml_backend_buffer_usage usage, std::string_view what);

 private:
  Accelerator& device_;
  ggml_backend_buffer_type_t type_;
  Context context_;
  ggml_backend_buffer_t buffer_ = nullptr;
};

}  // namespace triga::bridge
