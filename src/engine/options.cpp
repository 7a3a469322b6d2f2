#include "engine/options.h"

#include <algorithm>
#include <string_view>

#include "base/error.h"
#include "base/media_kind.h"
#include "base/quantize.h"
#include "devices/power_mode.h"
#include "placement/op_filter.h"
#include "platform/thread_pool.h"

namespace triga {

void settle_size(size_t& value, std::string_view name, size_t by_default, size_t limit) {
  if (value > limit) fail(ErrorKind::kInvalidArgument, "{} is {}, and may be at most {}", name, value, limit);
  if (value == 0) value = by_default;
}

void settle_parallel_config(ParallelConfig& config, const std::array<std::string_view, 3>& stages) {
  settle_size(config.threads, "the number of threads", 0, kMaxThreads);
  if (config.device.empty()) config.device = ParallelConfig().device;
  if (config.offload_layers < -1) {
    fail(ErrorKind::kInvalidArgument,
         "the number of layers to offload is {}, and must be 0 or more, or -1 for all",
         config.offload_layers);
  }
  for (const auto& [stage, device] : config.stage_devices) {
    if (std::ranges::find(stages, stage) == stages.end()) {
      fail(ErrorKind::kInvalidArgument, "there is no stage {}: the stages are {}, {} and {}", quote(stage),
           stages[0], stages[1], stages[2]);
    }
    if (device.empty()) fail(ErrorKind::kInvalidArgument, "the stage {} was given an empty device", stage);
  }
  parse_power_mode(config.power_mode);
  const OpFilter filter(config.op_filter);
}

LLMOptions checked(LLMOptions options) {
  settle_parallel_config(options.parallel_config,
                         {kTextStage, stage_name(MediaKind::kImage), stage_name(MediaKind::kAudio)});
  settle_size(options.max_num_seqs, "max_num_seqs", 16, kMaxNumSeqs);
  settle_size(options.block_size_tokens, "block_size_tokens", 32, kMaxBlockTokens);
  settle_size(options.kv_num_blocks, "kv_num_blocks", 0, kMaxKvBlocks);
  settle_size(options.max_model_len, "max_model_len", 0, kMaxModelLen);
  settle_size(options.scheduler_config.max_num_batched_tokens, "max_num_batched_tokens", 0, kMaxBatchTokens);
  if (options.weight_dtype.empty()) options.weight_dtype = LLMOptions().weight_dtype;
  if (options.kv_dtype.empty()) options.kv_dtype = LLMOptions().kv_dtype;
  weight_dtype(options);
  kv_dtype(options);
  if (options.kv_num_blocks != 0 && options.max_model_len != 0) fit_context(options, 0);
  return options;
}

std::optional<DType> parse_weight_dtype(std::string_view text) {
  if (text == "auto") return std::nullopt;
  const auto dtype = parse_dtype(text);
  if (!dtype || !can_quantize_to(*dtype)) {
    fail(ErrorKind::kInvalidArgument,
         "the weight dtype is {}, and must be auto, f32, f16, bf16, q8_0 or q4_0", quote(text));
  }
  return dtype;
}

DType parse_kv_dtype(std::string_view text) {
  const auto dtype = parse_dtype(text);
  if (dtype != DType::kF16 && dtype != DType::kF32 && dtype != DType::kQ8_0)
    fail(ErrorKind::kInvalidArgument, "the KV dtype is {}, and must be f16, f32 or q8_0", quote(text));
  return *dtype;
}

void fit_context(LLMOptions& options, size_t model_context) {
  const size_t capacity = options.kv_num_blocks * options.block_size_tokens;
  if (options.max_model_len > capacity) {
    fail(ErrorKind::kInvalidArgument,
         "max_model_len is {}, and the KV cache holds {} tokens, in {} blocks of {}", options.max_model_len,
         capacity, options.kv_num_blocks, options.block_size_tokens);
  }
  if (options.max_model_len == 0) options.max_model_len = std::min({model_context, capacity, kMaxModelLen});
}

void check_prompt_size(size_t tokens, size_t context, bool generates, std::string_view advice) {
  if (tokens == 0) fail(ErrorKind::kInvalidArgument, "the prompt is empty: it needs at least one token");
  if (tokens > context || (tokens == context && generates)) {
    fail(ErrorKind::kContextOverflow, "the prompt has {} tokens, and the context holds {}{}{}", tokens,
         context, generates ? ", the answer included" : "", advice);
  }
}

size_t most_step_tokens(const LLMOptions& options, size_t best) {
  const size_t given = options.scheduler_config.max_num_batched_tokens;
  return given != 0 ? given : std::max({size_t{512}, options.max_num_seqs, best});
}

size_t max_output_rows(const LLMOptions& options) {
  return std::min(std::max<size_t>(options.max_num_seqs, 48), most_step_tokens(options));
}

}  // namespace triga
