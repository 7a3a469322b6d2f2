// Hands a checkpoint's tensors to a model's code as ops, checking each against the shape that the config
// gives.
#pragma once

#include <initializer_list>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "formats/checkpoint.h"
#include "graph/ops.h"

namespace triga {

class WeightSource {
 public:
  // `dtype`: what matrices are converted to; empty leaves them as stored.
  WeightSource(const Checkpoint& checkpoint, std::optional<DType> dtype);

  const ModelConfig& config() const { return checkpoint_.config; }
  // Null if there is none.
  const Tensor* find(const std::string& name) const;

  // A convolution's kernel may have further axes, which count as its columns.
  Weight matrix(const std::string& name, size_t rows, size_t columns);
  // As `matrix`, but left as stored where the conversion would quantise it.
  Weight precise_matrix(const std::string& name, size_t rows, size_t columns);
  std::vector<float> values(const std::string& name, const Shape& shape);

  // Leaves out the tensors under this name, such as "layers.3", that were not asked for.
  void skip(const std::string& module);
  // Throws if a tensor was never asked for: the file is then a model that we would run wrongly.
  void finish() const;

 private:
  const Tensor& take(const std::string& name, const Shape& shape);

  const Checkpoint& checkpoint_;
  std::optional<DType> dtype_;
  std::set<std::string> taken_;
  std::vector<std::string> unconverted_;
};

enum class Bias { kIfPresent, kRequired };

// The tensors under one name, as in weights["mlp"]["up_proj"].
class Weights {
 public:
  explicit Weights(WeightSource& source) : source_(source) {}

  Weights operator[](std::string_view name) const;

  // These two are of a tensor directly under this name, such as "A_log".
  bool has(std::string_view tensor) const { return source_.find(prefix_ + std::string(tensor)) != nullptr; }
  std::vector<float> vector(std::string_view tensor, size_t size) const;

  Weight matrix(size_t rows, size_t columns) const;
  op::Embed embedding(size_t rows, size_t columns) const;
  op::Linear linear(size_t rows, size_t columns, Bias bias = Bias::kIfPresent) const;
  // With a bias, and never quantised at load.
  op::Linear precise_linear(size_t rows, size_t columns) const;
  // It is never quantised at load: it is small, and an error in it picks another expert.
  op::Linear router(size_t experts, size_t columns) const;
  op::RmsNorm rms_norm(size_t size) const;
  op::LayerNorm layer_norm(size_t size, float epsilon) const;
  op::ShortConv short_conv(size_t channels, size_t taps) const;

  struct Part {
    std::string_view name;
    size_t rows = 0;
  };
  // Linears of one input: each under its own name or, if there is one named `fused`, its rows in this order.
  std::vector<op::Linear> linears(std::initializer_list<Part> parts, std::string_view fused, size_t columns,
                                  Bias bias = Bias::kIfPresent) const;

 private:
  WeightSource& source_;
  std::string prefix_;
};

// Outputs [first, first + count) of a linear, on the same weights.
op::Linear rows_of(const op::Linear& whole, size_t first, size_t count);

}  // namespace triga
