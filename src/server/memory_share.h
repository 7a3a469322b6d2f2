// How much memory a model is to have, worked out from its headers, so that room can be made before it loads.
#pragma once

#include <cstddef>

#include "triga/engine_args.h"

namespace triga::server {

struct MemoryShare {
  size_t kv_blocks = 0;
  size_t bytes = 0;  // weights, workspace, and every one of those blocks
};

// The KV cache is what all of max_num_seqs contexts need, within `kv_limit` bytes and within `room` for the
// whole. Sizes that the options name are kept, so the result may be more than `room`.
MemoryShare plan_memory_share(const LLMOptions& options, size_t room, size_t kv_limit);

// A share's blocks, or fewer if the devices of the loaded model lack the room, though never too few for a
// max_model_len that the options name.
size_t fit_kv_blocks(Model& model, const LLMOptions& options, size_t share);

}  // namespace triga::server
