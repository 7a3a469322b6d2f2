// Showing an answer, whether it comes from an engine in this process or from a server.
#pragma once

#include <functional>

#include "base/json.h"
#include "cli/arguments.h"
#include "triga/llm.h"
#include "triga/llm_engine.h"

namespace triga::cli {

using Cancelled = std::function<bool()>;

// Throws if the answer fails. `cancelled` may be empty.
using AnswerSource =
    std::function<RequestOutput(const Prompt&, const CompletionStreamCallback&, const Cancelled& cancelled)>;

// It refers to both.
AnswerSource answers_of(LLMEngine& engine, const SamplingParams& params);

// Prints the text as it comes, then each tool call as a line of JSON. To standard error go the reasoning, why
// the answer was cut, if it was, and --verbose's metrics.
RequestOutput stream_answer(const AnswerSource& source, const Prompt& prompt, const SamplingParams& params,
                            const CommonOptions& options, const Cancelled& cancelled = {});

// For --json: text, reasoning, tool_calls, finish_reason and profile.
Json answer_json(const RequestOutput& output);

void print_metrics(const GenerationProfile& profile);

// Throws a UsageError for a value out of its range.
void check_sampling(const SamplingParams& params);

}  // namespace triga::cli
