#include "hub/partial_file.h"

#include <utility>

#include "base/error.h"

namespace triga::hub {

PartialFile::PartialFile(const std::filesystem::path& path, const SourceFile& expected,
                         std::function<void(uint64_t)> on_size)
    : expected_(expected),
      on_size_(std::move(on_size)),
      file_(path),
      hasher_(Hasher::like(expected.hash, expected.size)) {
  read_in_chunks(path, [&](std::string_view bytes) {
    hasher_.update(bytes);
    size_ += bytes.size();
  });
  if (size_ > expected_.size) restart();
  on_size_(size_);
}

void PartialFile::append(std::string_view bytes) {
  TRIGA_CHECK(bytes.size() <= missing());
  file_.append(bytes);
  if (!expected_.hash.empty()) hasher_.update(bytes);
  size_ += bytes.size();
  on_size_(size_);
}

void PartialFile::restart() {
  file_.clear();
  hasher_ = Hasher::like(expected_.hash, expected_.size);
  size_ = 0;
  on_size_(size_);
}

void PartialFile::copy_from(const std::filesystem::path& original) {
  const auto fail_as_changed = [&] {
    fail(ErrorKind::kIo, "{} changed while it was being copied: it had {} bytes", original.string(),
         expected_.size);
  };
  restart();
  read_in_chunks(original, [&](std::string_view bytes) {
    if (bytes.size() > missing()) fail_as_changed();
    append(bytes);
  });
  if (missing() > 0) fail_as_changed();
}

bool PartialFile::finish() {
  if (missing() > 0 || (!expected_.hash.empty() && hasher_.finish() != expected_.hash)) {
    restart();
    return false;
  }
  file_.sync();
  return true;
}

}  // namespace triga::hub
