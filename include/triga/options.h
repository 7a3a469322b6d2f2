// How a model is loaded and scheduled. Every field but `model` has a default; for a size, 0 asks for it.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>

namespace triga {

// Where the model runs.
struct ParallelConfig {
  // "auto", "cpu", "gpu", "npu", "hybrid", "reference", or ids such as "HTP0,HTP1", which split the layers.
  // One that is absent is an error. docs/devices.md has the meanings.
  std::string device = "auto";
  // By default the fast physical cores that this process may use.
  size_t threads = 0;
  // Bit-identical logits whatever the batch, or an error. The CPU's always are; a GPU's are then slower.
  bool batch_invariant = false;

  // How many of the last layers accelerators may take; -1 is all.
  int offload_layers = -1;
  // A regular expression. Nodes whose op or name it matches in full stay on the CPU.
  std::string op_filter;
  // A step with fewer tokens stays on the CPU. By default this follows from the devices' measured costs.
  size_t min_offload_rows = 0;
  // For an NPU: from "low_power_saver" to "burst". Empty or "default" leaves it to the runtime.
  std::string power_mode;
  // Whether an accelerator that meets a model for the first time is checked against the reference.
  bool check_devices = true;
  // In place of `device`, for the stages "text", "vision" and "audio", or for a policy's. One that the model
  // lacks is an error.
  std::map<std::string, std::string> stage_devices;

  bool operator==(const ParallelConfig&) const = default;
};

struct SchedulerConfig {
  // The tokens in one step; by default up to 512, or what a GPU needs to reach its speed. Running requests
  // take one each, and prompts share the rest, so this is the prefill budget: a longer one goes in chunks.
  size_t max_num_batched_tokens = 0;

  bool operator==(const SchedulerConfig&) const = default;
};

struct LLMOptions {
  // A folder, a .gguf file, a name in the store, or a hub name, which is pulled. "~" is expanded.
  std::string model;
  ParallelConfig parallel_config;
  // In a folder; by default model.safetensors, or its shards.
  std::string weight_file;

  // Requests that run at once; by default 16. More wait their turn.
  size_t max_num_seqs = 0;
  // For requests whose own max_tokens is 0. By default they may fill the context.
  size_t max_tokens = 0;
  // Tokens in a KV block; by default 32.
  size_t block_size_tokens = 0;
  // By default enough for max_num_seqs full contexts, within half of the free memory. On the CPU a block
  // takes memory only once it has been used; a GPU takes all of its pool at load.
  size_t kv_num_blocks = 0;
  // Blocks outlive their requests, for later prompts that start the same way. Once this many are idle, the
  // least recently used is taken ahead of fresh memory. By default 2 GiB of them; 0 turns the cache off.
  std::optional<size_t> prefix_cache_blocks;
  // Bytes of scratch for a step, logits included. By default what the step's tokens need; less makes steps
  // smaller.
  size_t workspace_pool_size = 0;
  SchedulerConfig scheduler_config;

  // A request's prompt and answer together; by default the model's context, or what the KV blocks hold if
  // less.
  size_t max_model_len = 0;
  // "auto" (as stored), "f32", "f16", "bf16", "q8_0" or "q4_0": matrices are converted as they load.
  std::string weight_dtype = "auto";
  // "f16", "f32" or "q8_0".
  std::string kv_dtype = "f16";
  // Jinja source that replaces the model's own template.
  std::string chat_template;
  // The file with a GGUF model's encoder; by default the one beside it. "none" loads any model but a speech
  // model for text alone.
  std::string mmproj;

  bool operator==(const LLMOptions&) const = default;
};

}  // namespace triga
