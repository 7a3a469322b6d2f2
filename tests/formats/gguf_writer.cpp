#include "formats/gguf_writer.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "formats/file_kind.h"
#include "formats/ggml_type.h"

namespace triga::test {

GgufWriter& GgufWriter::set_encoded(std::string_view key, std::string encoded) {
  erase(key).metadata_.emplace_back(key, std::move(encoded));
  return *this;
}

GgufWriter& GgufWriter::erase(std::string_view key) {
  std::erase_if(metadata_, [key](const auto& entry) { return entry.first == key; });
  return *this;
}

GgufWriter& GgufWriter::add(const Tensor& tensor) {
  const uint32_t type = std::ranges::find(ggml_types(), std::optional(tensor.dtype), &GgmlType::dtype)->id;
  return add(tensor.name, type, tensor.shape, std::string(as_text(tensor.bytes)));
}

GgufWriter& GgufWriter::add(std::string name, uint32_t ggml_type, Shape shape, std::string data) {
  tensors_.push_back({std::move(name), ggml_type, std::move(shape), std::move(data)});
  return *this;
}

std::string GgufWriter::bytes() const {
  constexpr uint32_t kVersion = 3;
  constexpr size_t kAlignment = 32;
  std::string header = "GGUF" + encode(kVersion) + encode(tensors_.size()) + encode(metadata_.size());
  for (const auto& [key, value] : metadata_) header += encode(key) + value;

  std::string data;
  for (const TensorEntry& tensor : tensors_) {
    data.resize(round_up(data.size(), kAlignment));
    header += encode(tensor.name) + encode(static_cast<uint32_t>(tensor.shape.size()));
    for (size_t axis = tensor.shape.size(); axis-- > 0;) header += encode(tensor.shape[axis]);
    header += encode(tensor.ggml_type) + encode(data.size());
    data += tensor.data;
  }
  if (!tensors_.empty()) header.resize(round_up(header.size(), kAlignment));
  return header + data;
}

GgufFile GgufWriter::open(std::string name) const { return {storage_of(bytes()), std::move(name)}; }

std::shared_ptr<const Storage> storage_of(std::string_view bytes) {
  const std::span<const std::byte> view = std::as_bytes(std::span(bytes));
  return make_storage({view.begin(), view.end()});
}

}  // namespace triga::test
