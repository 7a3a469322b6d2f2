#pragma once

#include <filesystem>
#include <functional>

#include "platform/files.h"

namespace triga {

// Excludes other threads and processes that lock the same path. A process that dies lets go of it.
class FileLock {
 public:
  // Creates the file if need be, and calls `before_waiting` if another holds the lock.
  explicit FileLock(const std::filesystem::path& path, const std::function<void()>& before_waiting = {});

 private:
  FileDescriptor file_;
};

}  // namespace triga
