#include "models/families.h"

#include <algorithm>
#include <array>

#include "base/error.h"

namespace triga {
namespace {

struct Family {
  std::string_view architecture;
  Graph (*build)(WeightSource&);
};

constexpr std::array kFamilies = {
    Family{"llama", build_llama},
    Family{"qwen2", build_qwen2},
    Family{"qwen3", build_qwen3},
};

}  // namespace

std::vector<std::string> supported_architectures() {
  std::vector<std::string> names;
  names.reserve(kFamilies.size());
  for (const Family& family : kFamilies) names.emplace_back(family.architecture);
  return names;
}

Graph build_graph(const Checkpoint& checkpoint, std::optional<DType> weight_dtype) {
  const auto family = std::ranges::find(kFamilies, checkpoint.config.architecture, &Family::architecture);
  TRIGA_CHECK(family != kFamilies.end());
  WeightSource source(checkpoint, weight_dtype);
  Graph graph = family->build(source);
  source.finish();
  return graph;
}

}  // namespace triga
