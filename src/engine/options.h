// Checking a model's options, and filling in their defaults.
#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "base/dtype.h"
#include "triga/options.h"

namespace triga {

constexpr size_t kMaxNumSeqs = 4096;
constexpr size_t kMaxBatchTokens = 65536;
constexpr size_t kMaxBlockTokens = 4096;
constexpr size_t kMaxKvBlocks = size_t{1} << 24;
constexpr size_t kMaxModelLen = size_t{1} << 24;  // positions are exact in f32 up to here
constexpr size_t kMaxPolicyQueue = 64;

// Each throws for a bad value, and fills in the default.
void settle_size(size_t& value, std::string_view name, size_t by_default, size_t limit);
void settle_parallel_config(ParallelConfig& config, const std::array<std::string_view, 3>& stages);

// Throws for a bad option. Fills in the defaults that do not depend on the model.
LLMOptions checked(LLMOptions options);

std::optional<DType> parse_weight_dtype(std::string_view text);  // empty for "auto"
DType parse_kv_dtype(std::string_view text);
inline std::optional<DType> weight_dtype(const LLMOptions& options) {
  return parse_weight_dtype(options.weight_dtype);
}
inline DType kv_dtype(const LLMOptions& options) { return parse_kv_dtype(options.kv_dtype); }

// Sets max_model_len, given the KV blocks in `options`. Throws if it was set to more than they hold.
void fit_context(LLMOptions& options, size_t model_context);

// Throws for a prompt that is empty, or that leaves no room in the context for what it `generates`.
void check_prompt_size(size_t tokens, size_t context, bool generates, std::string_view advice = {});

// The budget that was given, or else the default before a wide model lowers it. `best` is what the devices
// ask for, as DeviceInfo::best_step_tokens.
size_t most_step_tokens(const LLMOptions& options, size_t best = 0);

// The most rows of logits in one step. A row is up to a megabyte, so scoring takes a prompt in short chunks.
size_t max_output_rows(const LLMOptions& options);

}  // namespace triga
