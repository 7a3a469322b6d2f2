#pragma once

#include <filesystem>
#include <fstream>
#include <span>

namespace triga::cli {

// Writes an f32 matrix in NumPy's format, some rows at a time. An older file stays until the last row is
// written.
class NpyFile {
 public:
  NpyFile(std::filesystem::path path, size_t rows, size_t columns);
  ~NpyFile();

  void append(std::span<const float> values);

 private:
  void write(const char* bytes, size_t size);

  std::filesystem::path path_;
  std::filesystem::path draft_;  // path_ itself, if that is a pipe, a device or a link
  std::ofstream stream_;
  size_t values_left_;
};

}  // namespace triga::cli
