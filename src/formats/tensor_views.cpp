#include "formats/tensor_views.h"

#include <initializer_list>

#include "base/error.h"
#include "formats/config_rules.h"
#include "formats/limits.h"

namespace triga {
namespace {

// The tensor `prefix` + `stack` is [experts, parts * rows, columns], if it is there.
void unstack(Checkpoint& checkpoint, const std::string& prefix, std::string_view stack,
             std::initializer_list<std::string_view> parts, size_t experts, size_t rows, size_t columns) {
  TensorMap& tensors = checkpoint.tensors;
  auto node = tensors.extract(fmt::format("{}{}", prefix, stack));
  if (node.empty()) node = tensors.extract(fmt::format("{}{}.weight", prefix, stack));
  if (node.empty()) return;
  const Tensor& stacked = node.mapped();
  const size_t all_rows = parts.size() * rows;
  if (all_rows != columns && stacked.shape == Shape{experts, columns, all_rows}) {
    fail(ErrorKind::kUnsupported,
         "{}: tensor {} holds its experts transposed, as {}, and Triga reads them only as {}. Use a GGUF of "
         "this model.",
         checkpoint.name, quote(stacked.name), describe(stacked.shape),
         describe(Shape{experts, all_rows, columns}));
  }
  check_shape(checkpoint.name, stacked, {experts, all_rows, columns});
  checked_size(checkpoint.name, "the number of tensors, with each expert's counted",
               static_cast<int64_t>(tensors.size() + experts * parts.size()), kMaxTensors);
  size_t first = 0;
  for (size_t expert = 0; expert < experts; ++expert) {
    for (const std::string_view part : parts) {
      const auto [entry, is_new] = tensors.emplace(fmt::format("{}{}.{}.weight", prefix, expert, part),
                                                   row_view(stacked, first, rows));
      if (!is_new) {
        fail(ErrorKind::kInvalidFile, "{} holds one expert twice, in {} and in {}", checkpoint.name,
             quote(entry->second.name), quote(stacked.name));
      }
      first += rows;
    }
  }
}

}  // namespace

Tensor row_view(const Tensor& tensor, size_t first, size_t count) {
  TRIGA_CHECK(first + count <= tensor.rows());
  Tensor view = tensor;
  view.shape = {count, tensor.columns()};
  view.bytes = tensor.bytes.subspan(first * tensor.row_bytes(), count * tensor.row_bytes());
  return view;
}

void check_shape(std::string_view source, const Tensor& tensor, const Shape& expected) {
  if (tensor.shape == expected) return;
  fail(ErrorKind::kInvalidFile, "{}: tensor {} has the shape {}, and the model's config gives {}", source,
       quote(tensor.name), describe(tensor.shape), describe(expected));
}

void unstack_experts(Checkpoint& checkpoint) {
  const size_t hidden = checkpoint.config.hidden_size;
  for (size_t i = 0; i < checkpoint.config.layers.size(); ++i) {
    const LayerConfig& layer = checkpoint.config.layers[i];
    if (!layer.experts) continue;
    const std::string prefix = fmt::format("model.layers.{}.mlp.experts.", i);
    const size_t experts = layer.experts->count;
    const size_t inner = layer.intermediate_size;
    unstack(checkpoint, prefix, "gate_up_proj", {"gate_proj", "up_proj"}, experts, inner, hidden);
    unstack(checkpoint, prefix, "gate_proj", {"gate_proj"}, experts, inner, hidden);
    unstack(checkpoint, prefix, "up_proj", {"up_proj"}, experts, inner, hidden);
    unstack(checkpoint, prefix, "down_proj", {"down_proj"}, experts, hidden, inner);
  }
}

}  // namespace triga
