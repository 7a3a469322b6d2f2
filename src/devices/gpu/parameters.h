// A segment's weights and other constants, on the card.
#pragma once

#include <map>

#include "devices/gpu/expert_table.h"
#include "devices/gpu/segment_plan.h"
#include "devices/gpu/weights.h"

namespace triga::gpu {

class Parameters {
 public:
  Parameters(Context& context, WeightStore& store, const Graph& graph, const SegmentPlan& plan);

  const PackedWeight& weight(const Node& node) const { return *weights_.at(node.weight()->key()); }
  const ExpertTable& experts(Value node) const { return experts_.at(node.node); }

  // Each is zero-padded to whole chunks, and null if the node has none.
  // A norm's scale, a linear's bias, the frequencies of RoPE, a convolution's taps, or the rates of decay.
  const float* floats(Value node) const { return static_cast<const float*>(find(node, Kind::kFloats)); }
  // Of a layer norm, of a convolution, or of the decay.
  const float* bias(Value node) const { return static_cast<const float*>(find(node, Kind::kBias)); }
  // Of RoPE's angles.
  const uint8_t* axes(Value node) const { return static_cast<const uint8_t*>(find(node, Kind::kAxes)); }
  // Of a projection's first linear: the order of its columns, and its norm's scale in that order.
  const uint32_t* order(Value linear) const {
    return static_cast<const uint32_t*>(find(linear, Kind::kOrder));
  }
  const float* ordered_scale(Value linear) const {
    return static_cast<const float*>(find(linear, Kind::kOrderedScale));
  }

 private:
  enum class Kind { kFloats, kBias, kAxes, kOrder, kOrderedScale };

  const void* find(Value node, Kind kind) const;

  PackedWeights weights_;
  std::map<size_t, ExpertTable> experts_;  // by node
  Buffer constants_;
  std::map<std::pair<size_t, Kind>, size_t> offsets_;
};

}  // namespace triga::gpu
