#include "cli/npy_file.h"

#include <string>
#include <utility>

#include "base/arithmetic.h"
#include "platform/files.h"

namespace triga::cli {
namespace {

std::filesystem::path draft_of(std::filesystem::path path) {
  std::error_code absent;
  const auto status = symlink_status(path, absent);
  return exists(status) && !is_regular_file(status) ? path : path.concat(".partial");
}

}  // namespace

NpyFile::NpyFile(std::filesystem::path path, size_t rows, size_t columns)
    : path_(std::move(path)),
      draft_(draft_of(path_)),
      stream_(draft_, std::ios::binary),
      values_left_(rows * columns) {
  if (!stream_) fail_on_file("create", path_);
  // The magic, version 1.0, the length of the rest, and a Python dict padded so that the data is aligned.
  constexpr size_t kHeaderBytes = 128;
  std::string header = {'\x93', 'N', 'U', 'M', 'P', 'Y', 1, 0, kHeaderBytes - 10, 0};
  header += fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}, {})}}", rows, columns);
  header.resize(kHeaderBytes, ' ');
  header.back() = '\n';
  write(header.data(), header.size());
}

NpyFile::~NpyFile() {
  std::error_code ignored;
  if (draft_ != path_) std::filesystem::remove(draft_, ignored);
}

void NpyFile::append(std::span<const float> values) {
  write(reinterpret_cast<const char*>(values.data()), values.size_bytes());
  values_left_ -= values.size();
  if (values_left_ == 0 && draft_ != path_) std::filesystem::rename(draft_, path_);
}

void NpyFile::write(const char* bytes, size_t size) {
  if (!stream_.write(bytes, static_cast<std::streamsize>(size)).flush()) fail_on_file("write", path_);
}

}  // namespace triga::cli
