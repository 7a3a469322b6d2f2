#pragma once

#include <stdexcept>
#include <string>

#include "triga/export.h"

namespace triga {

// Later releases may add kinds.
enum class ErrorKind {
  kInvalidArgument,  // an option or a request that makes no sense
  kNotFound,         // a file, a model or a device that is not there
  kInvalidFile,      // a file that is damaged, or is not what its name says
  kUnsupported,      // well-formed, but not something that Triga runs
  kLimitExceeded,    // past one of the limits in docs/limits.md
  kContextOverflow,  // a prompt that does not fit the context
  kNumeric,          // the model computed infinities or NaN
  kOutOfMemory,
  kIo,
  kNetwork,
  kCancelled,
  kInternal,  // a fault of Triga's own
  kDevice,    // an accelerator that failed, or was lost
};

// What Triga throws for bad input or a failed system call. what() names the cause, for a person to read.
class TRIGA_API Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  ErrorKind kind() const noexcept { return kind_; }

 private:
  ErrorKind kind_;
};

}  // namespace triga
