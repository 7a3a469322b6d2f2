// The graphs that policy families have in common. A family's file says how their layers pair up.
#pragma once

#include <cstddef>
#include <span>

#include "graph/builder.h"
#include "models/policies/policy_source.h"

namespace triga {

// What a layer of the expert attends to.
struct ExpertLayer {
  size_t backbone_layer = 0;  // whose keys and values it sees; it rises from each layer to the next
  // It sees only those, through its own k_proj and v_proj, and its queries' positions start at 0.
  bool is_cross = false;
};

// The axis of positions on which a run's rows count from 0.
inline constexpr size_t kChunkAxis = 1;

// SigLIP, with the patches of a token side by side for one projection to the backbone's width.
Graph vision_graph(PolicySource& source);

// Its first rows are embedding * input 0 + input 1, as PrefixWriter fills them.
Graph prefix_graph(PolicySource& source, std::span<const ExpertLayer> layers);

// From the expert's first rows, [tokens, hidden], to the velocity.
Value run_expert(Builder& g, Value x, PolicySource& source, std::span<const ExpertLayer> layers);

}  // namespace triga
