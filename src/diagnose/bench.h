// Times prefill and decode as llama-bench does: random ids, a warm-up, and no sampling on the host.
#pragma once

#include <cstddef>
#include <vector>

#include "triga/engine_args.h"

namespace triga {

struct BenchPlan {
  size_t prompt_tokens = 512;  // 0 skips prefill
  size_t decode_tokens = 128;  // 0 skips decode
  size_t depth = 0;            // tokens already in each sequence
  size_t sequences = 1;
  size_t repetitions = 3;
};

// Tokens a second, summed over the sequences, for each repetition. Empty if skipped.
struct BenchSpeeds {
  std::vector<double> prefill;
  std::vector<double> decode;
};

// The options, with the scheduler's limits sized for the plan.
LLMOptions sized_for(const BenchPlan& plan, LLMOptions options);

// A speech model's decoder has few positions, and each sequence has a memory before them. For one, this
// shortens the plan to fit, with a warning, and sizes `args`, which has its model and is not yet completed.
void fit_to_speech_model(BenchPlan& plan, EngineArgs& args);

// `args` is completed, from options sized for the plan.
BenchSpeeds run_bench(const EngineArgs& args, const BenchPlan& plan);

// 0 for none.
double median(std::vector<double> values);

}  // namespace triga
