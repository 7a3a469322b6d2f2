#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string_view>

#include "hub/hash.h"
#include "hub/source.h"
#include "platform/file_stream.h"

namespace triga::hub {

// A file on its way into the store, hashed as it arrives. It takes up whatever an earlier pull left.
class PartialFile {
 public:
  // `expected` must outlive this. `on_size` is told of each change in size().
  PartialFile(const std::filesystem::path& path, const SourceFile& expected,
              std::function<void(uint64_t)> on_size);

  uint64_t size() const { return size_; }
  uint64_t missing() const { return expected_.size - size_; }

  void append(std::string_view bytes);  // at most missing() of them
  void restart();
  void copy_from(const std::filesystem::path& original);

  // If the content is what was expected, puts it on the disk. If not, restarts and returns false.
  bool finish();

 private:
  const SourceFile& expected_;
  std::function<void(uint64_t)> on_size_;
  AppendFile file_;
  Hasher hasher_;
  uint64_t size_ = 0;
};

}  // namespace triga::hub
