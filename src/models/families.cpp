#include "models/families.h"

#include <algorithm>
#include <array>

#include "base/error.h"

namespace triga {
namespace {

struct Architecture {
  std::string_view name;
  Graph (*build)(WeightSource&);
};

constexpr std::array kArchitectures = {
    Architecture{"llama", build_llama},         Architecture{"mistral", build_mistral},
    Architecture{"smollm3", build_smollm3},     Architecture{"granite", build_granite},
    Architecture{"phi3", build_phi3},           Architecture{"gemma3_text", build_gemma3},
    Architecture{"qwen2", build_qwen2},         Architecture{"qwen3", build_qwen3},
    Architecture{"qwen3_moe", build_qwen3_moe}, Architecture{"qwen3_5_text", build_qwen3_5},
    Architecture{"qwen3_vl_text", build_qwen3}, Architecture{"qwen3_vl_moe_text", build_qwen3_moe},
    Architecture{"lfm2", build_lfm2},           Architecture{"whisper", build_whisper},
};

}  // namespace

std::vector<std::string> supported_architectures() {
  std::vector<std::string> names;
  names.reserve(kArchitectures.size());
  for (const Architecture& family : kArchitectures) names.emplace_back(family.name);
  return names;
}

Graph build_graph(const Checkpoint& checkpoint, std::optional<DType> weight_dtype) {
  const auto family = std::ranges::find(kArchitectures, checkpoint.config.architecture, &Architecture::name);
  TRIGA_CHECK(family != kArchitectures.end());
  WeightSource source(checkpoint, weight_dtype);
  Graph graph = family->build(source);
  source.finish();
  return graph;
}

}  // namespace triga
