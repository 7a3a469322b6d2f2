// Cuts a segment into the runs of nodes that the kernels do together.
#pragma once

#include <array>
#include <optional>
#include <variant>
#include <vector>

#include "devices/gpu/kernels/combination.h"
#include "graph/graph.h"

namespace triga::gpu {

// Linears of one input, with the norm before them. After them comes a combination of two, or an addition to
// one, or its activation.
struct Projection {
  Value input;
  std::optional<Value> norm;
  Segment linears;
  bool gated = false;
  std::optional<Value> residual;
  Combination gating = Combination::kFirst;
  Activation activation = Activation::kNone;

  // Whether the step ends in a node after the linears.
  bool has_ending() const { return gated || residual || activation != Activation::kNone; }
};

// Paged or dense attention, with the norm and RoPE on each of its inputs.
struct Attention {
  struct Heads {
    Value input;
    std::optional<Value> norm;
    std::optional<Value> rope;
  };

  std::array<Heads, 3> heads;
};

// An RMS norm or a layer norm, with a combination of some other value and its result after it.
struct Norm {
  Combination ending = Combination::kFirst;
  std::optional<Value> partner;
};

// A short convolution, with what its input and its result are multiplied by.
struct Convolution {
  Value node;
  Value input;
  std::optional<Value> before;
  std::optional<Value> after;
};

// Experts, with an addition after them.
struct Mixture {
  std::optional<Value> residual;
  // Their input is a norm of the residual, which they work out for themselves, as their router's step did.
  bool normalises = false;
};

struct Step {
  Segment nodes;
  // The first is for any other single node.
  std::variant<std::monostate, Projection, Attention, Norm, Convolution, Mixture> fused;

  Value last() const { return {nodes.end - 1}; }
};

// kFirst for an op that is none.
Combination combination_of(const Op& op);
// Likewise kNone.
Activation activation_of(const Op& op);

struct NormShape {
  size_t size;  // of each run of values that is normed
  float epsilon;
};

// Both are empty for any other op. Dense attention is given as the paged attention with the same heads.
std::optional<NormShape> norm_of(const Op& op);
std::optional<op::PagedAttention> attention_of(const Op& op);

std::vector<Step> fuse(const Graph& graph, Segment segment, bool enabled);

}  // namespace triga::gpu
