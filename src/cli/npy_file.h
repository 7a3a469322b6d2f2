#pragma once

#include <filesystem>
#include <fstream>
#include <span>

namespace triga::cli {

// Writes an f32 matrix in NumPy's format, some rows at a time. A file that was cut short does not load.
class NpyFile {
 public:
  NpyFile(std::filesystem::path path, size_t rows, size_t columns);

  void append(std::span<const float> values);

 private:
  void write(const char* bytes, size_t size);

  std::filesystem::path path_;
  std::ofstream stream_;
};

}  // namespace triga::cli
