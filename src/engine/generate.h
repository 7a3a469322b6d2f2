// Runs a batch of prompts to the end on an idle engine: the loop behind LLM and the command line.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "triga/llm.h"
#include "triga/llm_engine.h"

namespace triga {

struct Generation {
  std::vector<RequestOutput> outputs;
  GenerationProfile profile;  // of the whole batch
};

// `cancelled` is asked before each step, also while a long prompt is read; true ends every answer with
// kAbort. However this returns or throws, the engine is idle again.
Generation generate_all(LLMEngine& engine, std::span<const Prompt> prompts, const SamplingParams& params,
                        const CompletionStreamCallback& on_delta,
                        const std::function<bool()>& cancelled = {});

// Likewise. Throws if any prompt fails.
std::vector<std::vector<float>> embed_all(LLMEngine& engine, std::span<const Prompt> prompts);

// The output of a batch of one. Throws if it ended with an error.
RequestOutput only_output(std::vector<RequestOutput> outputs);

}  // namespace triga
