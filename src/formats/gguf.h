// One GGUF file: its metadata and its table of tensors, checked against the file's size.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/tensor.h"

namespace triga {

class GgufFile {
 public:
  static GgufFile open(const std::filesystem::path& path);
  // `name` stands for the file in errors.
  GgufFile(std::shared_ptr<const Storage> storage, std::string name);

  const std::string& name() const;

  // Empty when the key is absent; kInvalidFile when its type is another. Views live as long as this object.
  std::optional<bool> boolean(std::string_view key) const;
  std::optional<int64_t> integer(std::string_view key) const;
  std::optional<double> number(std::string_view key) const;
  std::optional<std::string_view> string(std::string_view key) const;
  std::optional<std::vector<int64_t>> integers(std::string_view key) const;
  std::optional<std::vector<float>> numbers(std::string_view key) const;
  std::optional<std::vector<std::string_view>> strings(std::string_view key) const;

  std::vector<std::string_view> keys() const;
};

}  // namespace triga
