// A tensor of any type and layout, as rows of floats.
#pragma once

#include <cstddef>
#include <cstring>
#include <vector>

#include <ggml.h>

namespace npu {

using Row = std::vector<float>;

// The indices in ggml's dimensions 1 to 3.
struct Place {
  int64_t row = 0;
  int64_t matrix = 0;
  int64_t batch = 0;
};

class Rows {
 public:
  explicit Rows(const ggml_tensor* tensor);

  int64_t count() const { return ggml_nrows(tensor_); }
  int64_t width() const { return tensor_->ne[0]; }
  Place place(int64_t index) const;
  // The row that is broadcast to that place in a larger tensor.
  Place repeated(Place place) const;

  // Each aborts on a place that is out of range.
  void read(Place place, float* values) const;
  Row read(Place place) const;
  void write(Place place, const float* values) const;
  int64_t integer(int64_t column, Place place = {}) const;

 private:
  std::byte* address(Place place) const;

  const ggml_tensor* tensor_;
  std::byte* data_;
};

template <class T>
T parameter(const ggml_tensor* op, size_t index) {
  T value;
  std::memcpy(&value, &op->op_params[index], sizeof value);
  return value;
}

}  // namespace npu
