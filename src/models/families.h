// The model families. Each has a file, a declaration here, and a row in families.cpp.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "models/weights.h"

namespace triga {

std::vector<std::string> supported_architectures();

// Token ids to logits. The checkpoint's architecture is a supported one.
Graph build_graph(const Checkpoint& checkpoint, std::optional<DType> weight_dtype);

Graph build_llama(WeightSource& source);
Graph build_mistral(WeightSource& source);
Graph build_smollm3(WeightSource& source);
Graph build_granite(WeightSource& source);
Graph build_phi3(WeightSource& source);
Graph build_gemma3(WeightSource& source);
Graph build_qwen2(WeightSource& source);
Graph build_qwen3(WeightSource& source);
Graph build_qwen3_moe(WeightSource& source);
Graph build_qwen3_5(WeightSource& source);
Graph build_lfm2(WeightSource& source);
Graph build_whisper(WeightSource& source);

}  // namespace triga
