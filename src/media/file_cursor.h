#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstring>

#include "base/arithmetic.h"
#include "base/tensor.h"
#include "media/file_bytes.h"

namespace triga {

// Bytes as a codec's library wants them: a stream that can seek. It evicts their pages as it moves on, so
// that a long file never fills the memory. The storage must outlive it.
class FileCursor {
 public:
  FileCursor(const Storage& storage, FileBytes bytes) : storage_(storage), bytes_(bytes) {}

  size_t size() const { return bytes_.size(); }
  size_t position() const { return position_; }
  FileBytes rest() const { return bytes_.subspan(std::min(position_, size())); }

  // It may pass the end, where there is nothing to read.
  void move_to(size_t position) {
    position_ = position;
    if (position_ - last_eviction_ < kMiB) return;  // going back before it wraps around
    storage_.evict(bytes_);
    last_eviction_ = position_;
  }

  // As lseek().
  int64_t seek(int64_t offset, int whence) {
    const size_t base = whence == SEEK_SET ? 0 : (whence == SEEK_CUR ? position_ : size());
    int64_t position = 0;
    if (__builtin_add_overflow(base, offset, &position) || position < 0) return -1;
    move_to(static_cast<size_t>(position));
    return position;
  }

  size_t read(void* out, size_t count) {
    count = std::min(count, rest().size());
    if (count > 0) std::memcpy(out, rest().data(), count);
    move_to(position_ + count);
    return count;
  }

 private:
  const Storage& storage_;
  FileBytes bytes_;
  size_t position_ = 0;
  size_t last_eviction_ = 0;
};

}  // namespace triga
