#include "models/weights.h"

#include "base/error.h"
#include "base/log.h"
#include "formats/tensor_views.h"

namespace triga {

WeightSource::WeightSource(const Checkpoint& checkpoint, std::optional<DType> dtype)
    : checkpoint_(checkpoint), dtype_(dtype) {}

const Tensor* WeightSource::find(const std::string& name) const {
  const auto found = checkpoint_.tensors.find(name);
  return found == checkpoint_.tensors.end() ? nullptr : &found->second;
}

const Tensor& WeightSource::take(const std::string& name, const Shape& shape) {
  const Tensor* tensor = find(name);
  if (tensor == nullptr) {
    fail(ErrorKind::kInvalidFile, "{} has no tensor for {}, which this {} model needs", checkpoint_.name,
         name, config().architecture);
  }
  check_shape(checkpoint_.name, *tensor, shape);
  taken_.insert(name);
  return *tensor;
}

Weight WeightSource::matrix(const std::string& name, size_t rows, size_t columns) {
  const Tensor* stored = find(name);
  const bool is_kernel = stored != nullptr && stored->shape.size() > 2 && stored->shape[0] == rows &&
                         stored->rows() * stored->columns() == rows * columns;
  Weight weight{take(name, is_kernel ? stored->shape : Shape{rows, columns})};
  weight.stored.shape = {rows, columns};
  if (dtype_ && columns % info(*dtype_).block_values != 0) {
    unconverted_.push_back(name);
  } else if (dtype_) {
    weight.dtype = *dtype_;
  }
  return weight;
}

Weight WeightSource::precise_matrix(const std::string& name, size_t rows, size_t columns) {
  const bool quantises = dtype_ && info(*dtype_).block_values > 1;
  return quantises ? Weight{take(name, {rows, columns})} : matrix(name, rows, columns);
}

std::vector<float> WeightSource::values(const std::string& name, const Shape& shape) {
  const Tensor& tensor = take(name, shape);
  std::vector<float> values = tensor.to_floats();
  tensor.storage->evict(tensor.bytes);
  return values;
}

void WeightSource::skip(const std::string& module) {
  const std::string prefix = module + '.';
  const TensorMap& tensors = checkpoint_.tensors;
  for (auto at = tensors.lower_bound(prefix); at != tensors.end() && at->first.starts_with(prefix); ++at)
    taken_.insert(at->first);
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

std::vector<float> Weights::vector(std::string_view tensor, size_t size) const {
  return source_.values(prefix_ + std::string(tensor), {size});
}

Weight Weights::matrix(size_t rows, size_t columns) const {
  return source_.matrix(prefix_ + "weight", rows, columns);
}

op::Embed Weights::embedding(size_t rows, size_t columns) const { return {matrix(rows, columns)}; }

op::Linear Weights::linear(size_t rows, size_t columns, Bias bias) const {
  op::Linear linear{matrix(rows, columns)};
  if (bias == Bias::kRequired || has("bias")) linear.bias = vector("bias", rows);
  return linear;
}

op::Linear Weights::precise_linear(size_t rows, size_t columns) const {
  return {source_.precise_matrix(prefix_ + "weight", rows, columns), vector("bias", rows)};
}

op::Linear Weights::router(size_t experts, size_t columns) const {
  return {source_.precise_matrix(prefix_ + "weight", experts, columns)};
}

op::RmsNorm Weights::rms_norm(size_t size) const {
  const ModelConfig& config = source_.config();
  op::RmsNorm norm{vector("weight", size), config.norm_epsilon};
  if (config.norm_offset != 0) {
    for (float& scale : norm.scale) scale += config.norm_offset;
  }
  return norm;
}

op::LayerNorm Weights::layer_norm(size_t size, float epsilon) const {
  return {vector("weight", size), vector("bias", size), epsilon};
}

op::ShortConv Weights::short_conv(size_t channels, size_t taps) const {
  const std::string name = prefix_ + "weight";
  const Tensor* stored = source_.find(name);
  const bool is_squeezed = stored != nullptr && stored->shape.size() == 2;
  const std::vector<float> by_channel =
      source_.values(name, is_squeezed ? Shape{channels, taps} : Shape{channels, 1, taps});

  op::ShortConv conv{.taps = taps, .weights = std::vector<float>(by_channel.size())};
  for (size_t i = 0; i < by_channel.size(); ++i) conv.weights[i % taps * channels + i / taps] = by_channel[i];
  if (has("bias")) conv.bias = vector("bias", channels);
  return conv;
}

std::vector<op::Linear> Weights::linears(std::initializer_list<Part> parts, std::string_view fused,
                                         size_t columns, Bias bias) const {
  std::optional<op::Linear> whole;
  if ((*this)[fused].has("weight")) {
    size_t rows = 0;
    for (const Part& part : parts) rows += part.rows;
    whole = (*this)[fused].linear(rows, columns, bias);
  }
  std::vector<op::Linear> result;
  size_t first = 0;
  for (const Part& part : parts) {
    result.push_back(whole ? rows_of(*whole, first, part.rows)
                           : (*this)[part.name].linear(part.rows, columns, bias));
    first += part.rows;
  }
  return result;
}

op::Linear rows_of(const op::Linear& whole, size_t first, size_t count) {
  op::Linear part{{row_view(whole.weight.stored, first, count), whole.weight.dtype}};
  if (!whole.bias.empty()) {
    const auto bias = std::span(whole.bias).subspan(first, count);
    part.bias.assign(bias.begin(), bias.end());
  }
  return part;
}

}  // namespace triga
