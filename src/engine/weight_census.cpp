#include "engine/weight_census.h"

#include <algorithm>
#include <utility>
#include <vector>

#include <fmt/core.h>

namespace triga {

void WeightCensus::add(const Graph& graph) {
  for (const Node& node : graph.nodes) {
    for (const Weight* weight : node.weights()) {
      if (seen_.insert(weight->key()).second) bytes_[weight->dtype] += weight->bytes();
    }
  }
}

size_t WeightCensus::bytes() const {
  size_t total = 0;
  for (const auto& [dtype, size] : bytes_) total += size;
  return total;
}

std::string WeightCensus::describe() const {
  if (bytes_.size() == 1) return std::string(name(bytes_.begin()->first));

  std::vector<std::pair<DType, size_t>> ranked(bytes_.begin(), bytes_.end());
  std::ranges::sort(ranked, std::greater(), [](const auto& entry) { return entry.second; });
  std::string text;
  for (const auto& [dtype, size] : ranked)
    text += fmt::format("{}{} {:.0f}%", text.empty() ? "" : ", ", name(dtype), 100.0 * size / bytes());
  return text;
}

void evict_files(const TensorMap& tensors) {
  std::set<const Storage*> files;
  for (const auto& [name, tensor] : tensors) files.insert(tensor.storage.get());
  for (const Storage* file : files) file->evict(file->bytes());
}

}  // namespace triga
