#pragma once

#include <cstddef>

#include "placement/assignment.h"
#include "triga/error.h"

namespace triga {

// An accelerator was lost (kDevice), or ran out of memory (kOutOfMemory).
class DeviceFailure : public Error {
 public:
  DeviceFailure(const Error& cause, size_t device) : Error(cause), device_(device) {}

  size_t device() const { return device_; }  // in Placement::devices

 private:
  size_t device_;
};

// Runs `action`, and lays such a failure in it at this device's door.
template <class Action>
auto on_device(size_t device, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    if (device == kHost || (error.kind() != ErrorKind::kDevice && error.kind() != ErrorKind::kOutOfMemory))
      throw;
    throw DeviceFailure(error, device);
  }
}

}  // namespace triga
