#include "triga/engine_args.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/log.h"
#include "engine/options.h"
#include "engine/prompt_encoder.h"
#include "engine/step_memory.h"

namespace triga {

EngineArgs EngineArgs::completed() const {
  EngineArgs args = *this;
  LLMOptions& sizes = args.options;
  if (kv_cache) sizes.kv_num_blocks = 0;
  sizes = checked(sizes);

  if (!args.model && kv_cache) args.model = kv_cache->model();
  if (!args.model && workspace) args.model = workspace->model();
  if (!args.model) args.model = load_model(sizes);
  args.model->report_in(sizes);
  if (!tokenizer && !skip_tokenizer_init) args.tokenizer = read_tokenizer(args.model->path());

  if (!workspace) args.workspace = make_workspace(args.model, sizes);
  args.workspace->check_made_for(*args.model);
  sizes.scheduler_config.max_num_batched_tokens = args.workspace->tokens;
  sizes.max_num_seqs = std::min(sizes.max_num_seqs, args.workspace->output_rows);

  if (!kv_cache) args.kv_cache = make_kv_cache(args.model, sizes);
  args.kv_cache->check_made_for(*args.model);
  const CachePlan& plan = args.kv_cache->plan();
  sizes.kv_num_blocks = plan.sizes.blocks;
  sizes.block_size_tokens = args.kv_cache->block_tokens();
  if (args.model->runtime() == Runtime::kTriga) sizes.kv_dtype = args.kv_cache->dtype_name();
  // Where all layers slide, a block holds only its token ids.
  const KvCosts& costs = args.kv_cache->costs();
  const size_t block_bytes = std::max(costs.block + (plan.window == 0 ? costs.window_block : 0),
                                      sizes.block_size_tokens * sizeof(TokenId));
  sizes.prefix_cache_blocks =
      std::min(sizes.kv_num_blocks,
               sizes.prefix_cache_blocks.value_or(ceil_div(kDefaultPrefixCacheBytes, block_bytes)));
  if (plan.is_contiguous) sizes.max_num_seqs = 1;
  if (plan.sizes.slots != 0 && plan.sequences < sizes.max_num_seqs) {
    log_info("max_num_seqs is {}, not {}: the KV cache has room for the recurrent state of no more",
             plan.sequences, sizes.max_num_seqs);
    sizes.max_num_seqs = plan.sequences;
  }

  const size_t trained = args.model->config().context_length;
  fit_context(sizes, trained);
  if (!kv_cache && options.max_model_len == 0 && options.kv_num_blocks == 0 &&
      sizes.max_model_len < trained) {
    log_info("the context is {} tokens, not the model's {}, so that the KV cache fits in memory",
             sizes.max_model_len, trained);
  }
  return args;
}

}  // namespace triga
