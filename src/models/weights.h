// Hands a checkpoint's tensors to a model's code as ops, checking each against the shape that the config
// gives.
#pragma once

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
  bool has(const std::string& name) const { return checkpoint_.tensors.contains(name); }

  Weight matrix(const std::string& name, size_t rows, size_t columns);
  std::vector<float> vector(const std::string& name, size_t size);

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

  op::Embed embedding(size_t rows, size_t columns) const;
  op::Linear linear(size_t rows, size_t columns, Bias bias = Bias::kIfPresent) const;
  op::RmsNorm rms_norm(size_t size) const;

 private:
  WeightSource& source_;
  std::string prefix_;
};

}  // namespace triga
