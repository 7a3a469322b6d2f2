// What an engine is made of. Parts may be made once and handed in; the rest are made from the options.
#pragma once

#include <memory>

#include "triga/export.h"
#include "triga/options.h"

namespace triga {

// Opaque. Engines may share a Model, whose steps then take turns, and a Tokenizer. A KVCache or a Workspace
// belongs to one Model, and serves one engine at a time.
class Model;
class Tokenizer;
class KVCache;
class Workspace;

// Reads model, parallel_config, weight_file and weight_dtype.
TRIGA_API std::shared_ptr<Model> load_model(const LLMOptions& options);
// Reads model.
TRIGA_API std::shared_ptr<const Tokenizer> load_tokenizer(const LLMOptions& options);
// Reads kv_num_blocks, block_size_tokens and kv_dtype, and for the default size max_num_seqs and
// max_model_len.
TRIGA_API std::shared_ptr<KVCache> make_kv_cache(const std::shared_ptr<Model>& model,
                                                 const LLMOptions& options);
// Reads workspace_pool_size, scheduler_config and max_num_seqs.
TRIGA_API std::shared_ptr<Workspace> make_workspace(const std::shared_ptr<Model>& model,
                                                    const LLMOptions& options);

struct TRIGA_API EngineArgs {
  // A part that is handed in overrides the options that it would have been made from.
  LLMOptions options;
  std::shared_ptr<Model> model;
  std::shared_ptr<const Tokenizer> tokenizer;
  std::shared_ptr<KVCache> kv_cache;
  std::shared_ptr<Workspace> workspace;
  // For an EngineCore on ids alone. It then knows only the end tokens in the model's config.
  bool skip_tokenizer_init = false;

  // A copy with every part made, and with the sizes in effect in its options. Each constructor that takes
  // EngineArgs does this; do it first to give a Scheduler and a ModelRunner the same parts.
  EngineArgs completed() const;
};

}  // namespace triga
