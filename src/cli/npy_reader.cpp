#include "cli/npy_reader.h"

#include <algorithm>

#include "base/error.h"
#include "formats/npy_header.h"

namespace triga::cli {

NpyMatrix parse_npy_matrix(std::string_view bytes, std::string_view name) {
  const NpyHeader header = take_npy_matrix_header(bytes, name);
  if (header.dtype != "<f4") {
    fail(ErrorKind::kInvalidFile, "{} has the dtype {}, and must be float32. Save it with astype(\"<f4\").",
         name, header.dtype.empty() ? "of a record" : quote(header.dtype));
  }
  NpyMatrix matrix{header.rows, header.columns, {}};
  const size_t count = bytes.size() / sizeof(float);
  if ((matrix.columns != 0 && matrix.rows > count / matrix.columns) ||
      matrix.rows * matrix.columns * sizeof(float) != bytes.size()) {
    fail(ErrorKind::kInvalidFile, "{} has {} bytes of data, which is not its shape of [{}, {}] in float32",
         name, bytes.size(), matrix.rows, matrix.columns);
  }
  matrix.values.resize(count);
  std::ranges::copy(bytes, reinterpret_cast<char*>(matrix.values.data()));
  return matrix;
}

}  // namespace triga::cli
