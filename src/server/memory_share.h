// How much memory a model is to have, worked out from its headers, so that room can be made before it loads.
#pragma once

#include <cstddef>

#include "engine/cache_plan.h"
#include "triga/engine_args.h"

namespace triga::server {

struct MemoryShare {
  CachePlan cache;
  size_t bytes = 0;              // weights, workspaces, and the whole of that cache
  size_t encoder_workspace = 0;  // among those, and not among what an engine reports
};

// The KV cache is what all of max_num_seqs contexts need, within `kv_limit` bytes and within `room` for the
// whole. Sizes that the options name are kept, so the result may be more than `room`.
MemoryShare plan_memory_share(const LLMOptions& options, size_t room, size_t kv_limit);

}  // namespace triga::server
