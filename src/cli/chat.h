#pragma once

#include <optional>
#include <string>

#include "cli/arguments.h"
#include "triga/llm_engine.h"

namespace triga::cli {

// Talks on the terminal until the user leaves.
void chat(LLMEngine& engine, const std::optional<std::string>& system, const SamplingParams& params,
          const CommonOptions& options);

}  // namespace triga::cli
