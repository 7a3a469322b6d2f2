// Which kernel does a piece of work on a card, and with what grid.
#pragma once

#include <optional>

#include "devices/gpu/kernels/attention.h"
#include "devices/gpu/kernels/matmul.h"
#include "devices/gpu/kernels/matvec.h"
#include "devices/gpu/runtime.h"
#include "graph/graph.h"

namespace triga::gpu {

// A batch-invariant step is run this many rows at a time, by kernels whose sums do not depend on the batch.
inline constexpr size_t kInvariantRows = 64;

struct MatvecPlan {
  LaunchShape shape;
  MatvecShared shared;
};

// Empty if the input does not fit shared memory.
std::optional<MatvecPlan> plan_matvec(const Card& card, Form form, const MatrixStack& stack, bool gated,
                                      bool normed);

struct MatmulPlan {
  LaunchShape shape;
  bool few_tokens;
  size_t split_chunks;
};

// The rows that a batch-invariant product's splits are chosen for, whatever the batch.
size_t invariant_product_rows(const Graph& graph);

// Its splits are those that suit `planned` tokens.
MatmulPlan plan_matmul(const Card& card, Form form, const MatrixStack& stack, size_t tokens, size_t planned);
// The most that the product of such a plan takes, with all its splits.
size_t most_product_floats(size_t tiles, size_t most_tokens, std::optional<size_t> always_planned);

// From how many tokens the vendor's library is faster, with the dequantisation before it.
size_t least_blas_tokens(Form form);

struct AttentionPlan {
  Kernel<AttentionArgs> kernel;
  LaunchShape shape;
  size_t splits = 1;
  size_t least_split = 0;
};

bool uses_tensor_cores(const Card& card, const KvPool& pool);
// Of the keys and values that dense attention keeps for one step.
DType dense_kv_dtype(const Card& card, size_t head_dim);
// `rows` is that of the longest span.
AttentionPlan plan_attention(const Card& card, const KvPool& pool, size_t group, size_t spans, size_t rows,
                             bool invariant);
// The most blocks of a plan that splits the context.
size_t most_split_blocks(const Card& card, size_t kv_heads, size_t group, bool invariant);

}  // namespace triga::gpu
