// Loading a model for a command, and saying what ran.
#pragma once

#include <functional>
#include <string>

#include "base/json.h"
#include "cli/arguments.h"
#include "triga/engine_args.h"

namespace triga::cli {

struct Loaded {
  EngineArgs args;  // completed
  double seconds;   // without any download
};

// Pulls the model if need be, with a progress bar. `adjust` may change the engine's sizes once it is loaded.
Loaded load(LLMOptions options, const CommonOptions& common, bool needs_tokenizer, bool fuse = true,
            const std::function<void(EngineArgs&)>& adjust = {});

// Such as "CPU (AMD Ryzen 7 7840U, avx512 kernels, 8 threads), q4_0 weights, f16 KV cache".
std::string describe_run(const EngineArgs& args);

// Such as "1.20 s; CUDA0 holds 5.3 GB": the time to load, and what devices hold now, if they can tell.
std::string describe_load(const Loaded& loaded);

// Adds runtime, ran_on, device, any placement and encoder_placement, device_memory, isa, threads, weights and
// kv_dtype.
void add_run(Json& result, const EngineArgs& args);

}  // namespace triga::cli
