// The made-up text, media and memory on which a model is checked. They are the same in every check.
#pragma once

#include "placement/verify/activations.h"

namespace triga::verify {

// Two sequences, with the values of the graph's inputs and no others yet. In a text model with inputs, a few
// tokens of the first are media; in a policy, every row has inputs.
Activations sample_for(const Graph& graph, const StageFacts& stage);

// Each [slots, kv_heads * head_dim].
struct KeysAndValues {
  Matrix keys;
  Matrix values;
};

// What that sequence's memory holds for a part.
KeysAndValues sample_memory(const op::PagedAttention& part, const Activations& activations, size_t sequence);

}  // namespace triga::verify
