// Graphs that are made to be timed. Each node reads the one before, so that none can be skipped or run beside
// another, and the first few nodes are as good a chain as the whole. Values keep their size along it.
#pragma once

#include <span>
#include <string_view>

#include "graph/graph.h"

namespace triga {

// Square matrices. `width` is a multiple of 256.
Graph linear_chain(DType format, size_t width, size_t length);

// `ops` take turns. They are the names of RmsNorm, SwiGlu and Add.
Graph elementwise_chain(std::span<const std::string_view> ops, size_t width, size_t length);

// Of a size between those of small and of large models.
constexpr op::PagedAttention kTypicalAttention{.heads = 12, .kv_heads = 4, .head_dim = 128, .scale = 0.088F};
Graph attention_chain(size_t length);

// Of 12 heads of 64, as small encoders have.
Graph dense_attention_chain(size_t length);

// One node, as its result is not of the form of its inputs. Its state is 2 MiB.
Graph delta_rule_chain();

}  // namespace triga
