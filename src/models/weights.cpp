#include "models/weights.h"

#include "base/error.h"
#include "base/log.h"

namespace triga {

WeightSource::WeightSource(const Checkpoint& checkpoint, std::optional<DType> dtype)
    : checkpoint_(checkpoint), dtype_(dtype) {}

const Tensor& WeightSource::take(const std::string& name, const Shape& shape) {
  const auto found = checkpoint_.tensors.find(name);
  if (found == checkpoint_.tensors.end()) {
    fail(ErrorKind::kInvalidFile, "{} has no tensor for {}, which this {} model needs", checkpoint_.name,
         name, config().architecture);
  }
  const Tensor& tensor = found->second;
  if (tensor.shape != shape) {
    fail(ErrorKind::kInvalidFile, "{}: tensor {} has the shape {}, and the model's config gives {}",
         checkpoint_.name, quote(tensor.name), describe(tensor.shape), describe(shape));
  }
  taken_.insert(name);
  return tensor;
}

Weight WeightSource::matrix(const std::string& name, size_t rows, size_t columns) {
  Weight weight{take(name, {rows, columns})};
  if (dtype_ && columns % info(*dtype_).block_values != 0) {
    unconverted_.push_back(name);
  } else if (dtype_) {
    weight.dtype = *dtype_;
  }
  return weight;
}

std::vector<float> WeightSource::vector(const std::string& name, size_t size) {
  const Tensor& tensor = take(name, {size});
  std::vector<float> values = tensor.to_floats();
  tensor.storage->evict(tensor.bytes);
  return values;
}

void WeightSource::finish() const {
  for (const auto& [name, tensor] : checkpoint_.tensors) {
    if (taken_.contains(name)) continue;
    fail(ErrorKind::kUnsupported, "{} has the tensor {}, which is no part of a {} model of {} layers",
         checkpoint_.name, quote(tensor.name), config().architecture, config().layers.size());
  }
  if (!unconverted_.empty()) {
    log_warning("{} of the matrices stay as stored, such as {}: {} needs rows that are a multiple of {} long",
                unconverted_.size(), unconverted_[0], name(*dtype_), info(*dtype_).block_values);
  }
}

Weights Weights::operator[](std::string_view name) const {
  Weights child = *this;
  child.prefix_.append(name).push_back('.');
  return child;
}

op::Embed Weights::embedding(size_t rows, size_t columns) const {
  return {source_.matrix(prefix_ + "weight", rows, columns)};
}

op::Linear Weights::linear(size_t rows, size_t columns, Bias bias) const {
  op::Linear linear{source_.matrix(prefix_ + "weight", rows, columns)};
  if (bias == Bias::kRequired || source_.has(prefix_ + "bias"))
    linear.bias = source_.vector(prefix_ + "bias", rows);
  return linear;
}

op::RmsNorm Weights::rms_norm(size_t size) const {
  return {source_.vector(prefix_ + "weight", size), source_.config().norm_epsilon};
}

}  // namespace triga
