#pragma once

#include <functional>

#include "cli/arguments.h"
#include "triga/llm_engine.h"

namespace triga::cli {

// Prints the answer as it comes. Then, on standard error: why it was cut, if it was, and --verbose's metrics.
CompletionOutput stream_answer(LLMEngine& engine, const Prompt& prompt, const SamplingParams& params,
                               const CommonOptions& options, const std::function<bool()>& cancelled = {});

void print_metrics(const GenerationProfile& profile);

}  // namespace triga::cli
