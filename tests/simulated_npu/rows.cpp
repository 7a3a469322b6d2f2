#include "simulated_npu/rows.h"

#include "simulated_npu/kernels.h"
#include "simulated_npu/memory.h"

namespace npu {

Rows::Rows(const ggml_tensor* tensor) : tensor_(tensor), data_(locate(tensor)) {}

Place Rows::place(int64_t index) const {
  const int64_t* sizes = tensor_->ne;
  return {index % sizes[1], index / sizes[1] % sizes[2], index / sizes[1] / sizes[2]};
}

Place Rows::repeated(Place place) const {
  const int64_t* sizes = tensor_->ne;
  return {place.row % sizes[1], place.matrix % sizes[2], place.batch % sizes[3]};
}

std::byte* Rows::address(Place place) const {
  const int64_t* sizes = tensor_->ne;
  if (place.row < 0 || place.row >= sizes[1] || place.matrix >= sizes[2] || place.batch >= sizes[3]) {
    GGML_ABORT("simulated NPU: %s has no row %lld", tensor_->name, static_cast<long long>(place.row));
  }
  return data_ + place.row * tensor_->nb[1] + place.matrix * tensor_->nb[2] + place.batch * tensor_->nb[3];
}

void Rows::read(Place place, float* values) const {
  const std::byte* from = address(place);
  const bool dense = tensor_->nb[0] == ggml_type_size(tensor_->type);
  const int64_t run = dense ? width() : 1;
  for (int64_t column = 0; column < width(); column += run, from += tensor_->nb[0]) {
    switch (tensor_->type) {
      case GGML_TYPE_F32: std::memcpy(values + column, from, run * sizeof(float)); break;
      case GGML_TYPE_F16: widen(reinterpret_cast<const ggml_fp16_t*>(from), values + column, run); break;
      default: ggml_get_type_traits(tensor_->type)->to_float(from, values + column, run);
    }
  }
}

Row Rows::read(Place place) const {
  Row values(width());
  read(place, values.data());
  return values;
}

void Rows::write(Place place, const float* values) const {
  std::byte* to = address(place);
  const bool dense = tensor_->nb[0] == ggml_type_size(tensor_->type);
  const int64_t run = dense ? width() : 1;
  for (int64_t column = 0; column < width(); column += run, to += tensor_->nb[0]) {
    if (tensor_->type == GGML_TYPE_F32) {
      std::memcpy(to, values + column, run * sizeof(float));
    } else {
      ggml_get_type_traits(tensor_->type)->from_float_ref(values + column, to, run);
    }
  }
}

int64_t Rows::integer(int64_t column, Place place) const {
  const std::byte* at = address(place) + column * tensor_->nb[0];
  if (tensor_->type == GGML_TYPE_I64) return *reinterpret_cast<const int64_t*>(at);
  return *reinterpret_cast<const int32_t*>(at);
}

}  // namespace npu
