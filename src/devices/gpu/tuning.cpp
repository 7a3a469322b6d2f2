#include "devices/gpu/tuning.h"

#include <algorithm>
#include <cmath>

#include "devices/gpu/context.h"

namespace triga::gpu {
namespace {

constexpr size_t kMostSplits = 16;                    // of a product's columns
constexpr size_t kMostSplitFloats = size_t{4} << 20;  // so that they stay in the cache
constexpr size_t kInvariantContextSplits = 8;

// A kernel that leaves room for a block of the next lets that one read ahead.
size_t shared_budget(const Card& card) {
  return card.starts_early ? card.shared_bytes_per_multiprocessor / 2 : card.shared_bytes;
}

// Whole warps.
size_t team_step(const Card& card) { return card.warp_size / kLanes; }

size_t most_splits_for(size_t tiles, size_t tokens) {
  return std::clamp<size_t>(kMostSplitFloats / (tokens * tiles * kTileRows), 1, kMostSplits);
}

// In units of one team's work on one chunk.
double matmul_cost(const Card& card, const MatmulTiling& tiling, size_t tiles, size_t runs, size_t teams,
                   size_t splits, size_t split_chunks) {
  constexpr double kBusyTeams = 12;  // on a multiprocessor, to hide each other's waits
  constexpr double kStartChunks = 2;
  constexpr double kSummingCost = 1.5;
  const size_t blocks = runs * ceil_div(tiles, teams * MatmulArgs::kTeamTiles) * splits;
  const size_t each = ceil_div(blocks, card.multiprocessors);
  const size_t fitting =
      std::max<size_t>(1, card.shared_bytes_per_multiprocessor / tiling.shared_bytes(as_int(teams)));
  const auto busy = static_cast<double>(std::min({each, fitting, 16 / teams}) * teams);
  const double work =
      static_cast<double>(each * (teams + 1)) * (static_cast<double>(split_chunks) + kStartChunks);
  const double summing = static_cast<double>(splits * tiles * runs) * tiling.tokens() / 32 /
                         static_cast<double>(card.multiprocessors) / layout_of(tiling.form).panels();
  return work * std::sqrt(std::max(1.0, kBusyTeams / busy)) + summing * kSummingCost;
}

}  // namespace

std::optional<MatvecPlan> plan_matvec(const Card& card, Form form, const MatrixStack& stack, bool gated,
                                      bool normed) {
  constexpr size_t kMostBlockTiles = 80;
  constexpr size_t kLeastTeams = 4;
  const Layout layout = layout_of(form);
  const size_t unit = gated ? 2 : 1;
  const size_t units = stack.tiles / unit;
  const size_t columns = static_cast<size_t>(stack.matrices[0].chunks) * layout.columns();
  const size_t wave = card.multiprocessors * (card.has_async_copy ? 1 : 2);
  const size_t blocks = std::min(units, round_up(ceil_div(units, kMostBlockTiles / unit), wave));
  const size_t tiles = ceil_div(units, blocks) * unit;
  const size_t ring = card.has_async_copy ? matvec_stages(form) * layout.bytes() : 0;
  const size_t most_teams =
      std::clamp<size_t>(round_up(tiles * stack.matrices[0].chunks, 2), kLeastTeams, matvec_teams(form));

  for (const size_t budget : {shared_budget(card), card.shared_bytes}) {
    for (size_t teams = most_teams; teams >= kLeastTeams; teams -= team_step(card)) {
      BufferPlan plan;
      plan.add(columns * sizeof(uint16_t));
      const MatvecShared shared{
          as_int(plan.add(normed ? columns * sizeof(float) : 0)),
          as_int(plan.add(columns / kPanelColumns * sizeof(float))), as_int(plan.add(teams * sizeof(float))),
          as_int(plan.add((tiles + teams) * kTileRows * sizeof(float))), as_int(plan.add(teams * ring))};
      if (plan.size() <= budget) return MatvecPlan{{{blocks}, teams * kLanes, plan.size()}, shared};
    }
  }
  return std::nullopt;
}

size_t invariant_product_rows(const Graph& graph) {
  constexpr size_t kEncoderRows = 2048;  // a pass is a whole image, whose splits would take gigabytes
  const bool is_encoder = std::ranges::any_of(
      graph.nodes, [](const Node& node) { return std::holds_alternative<op::DenseAttention>(node.op); });
  return is_encoder ? kEncoderRows : kInvariantRows / 2;
}

MatmulPlan plan_matmul(const Card& card, Form form, const MatrixStack& stack, size_t tokens, size_t planned) {
  const auto tiling_for = [&](size_t count) {
    const MatmulTiling few{form, true, card.has_mma, card.has_async_copy};
    return as_int(count) <= few.tokens() ? few : MatmulTiling{form, false, card.has_mma, card.has_async_copy};
  };
  const MatmulTiling planned_tiling = tiling_for(planned);
  const size_t tiles = stack.tiles;
  const size_t chunks = stack.matrices[0].chunks;
  const size_t most_splits = std::min(most_splits_for(tiles, planned), chunks);

  size_t best_teams = 2;
  size_t best_chunks = chunks;
  double best = INFINITY;
  for (size_t teams = 2; teams <= MatmulArgs::kMostTeams; teams += 2) {
    if (static_cast<size_t>(planned_tiling.shared_bytes(as_int(teams))) > card.shared_bytes) break;
    for (size_t splits = 1; splits <= most_splits; ++splits) {
      const size_t split_chunks = ceil_div(chunks, splits);
      const double cost = matmul_cost(card, planned_tiling, tiles, ceil_div(planned, planned_tiling.tokens()),
                                      teams, splits, split_chunks);
      if (cost < best) std::tie(best, best_teams, best_chunks) = std::tuple(cost, teams, split_chunks);
    }
  }
  const MatmulTiling tiling = tiling_for(tokens);
  const Grid blocks{ceil_div(tokens, tiling.tokens()), ceil_div(tiles, best_teams * MatmulArgs::kTeamTiles),
                    ceil_div(chunks, best_chunks)};
  return {{blocks, best_teams * kLanes, static_cast<size_t>(tiling.shared_bytes(as_int(best_teams)))},
          tiling.few_tokens,
          best_chunks};
}

size_t most_product_floats(size_t tiles, size_t most_tokens, std::optional<size_t> always_planned) {
  const size_t whole = most_tokens * tiles * kTileRows;
  return always_planned ? most_splits_for(tiles, *always_planned) * whole
                        : std::clamp(kMostSplitFloats, whole, kMostSplits * whole);
}

size_t least_blas_tokens(Form form) { return form == Form::kF16 ? 65 : 320; }

bool uses_tensor_cores(const Card& card, const KvPool& pool) {
  return card.has_mma && pool.dtype == DType::kF16 && pool.head_dim % 8 == 0;
}

DType dense_kv_dtype(const Card& card, size_t head_dim) {
  return uses_tensor_cores(card, {nullptr, DType::kF16, as_int(head_dim)}) ? DType::kF16 : DType::kF32;
}

AttentionPlan plan_attention(const Card& card, const KvPool& pool, size_t group, size_t spans, size_t rows,
                             bool invariant) {
  AttentionPlan plan{plain_attention_kernel(),
                     {{static_cast<size_t>(pool.kv_heads), ceil_div(rows * group, kShortRun), spans},
                      PlainTiling::kThreads,
                      static_cast<size_t>(PlainTiling{pool.head_dim}.shared_bytes())},
                     1,
                     PlainTiling::kThreads};
  LaunchShape& shape = plan.shape;
  size_t blocks_each = 4;  // multiprocessor
  if (uses_tensor_cores(card, pool) && rows > 1) {
    const PrefillTiling tiling{pool.head_dim};
    plan.kernel = prefill_attention_kernel(pool.head_dim);
    shape.blocks.y = ceil_div(rows * group, tiling.queries());
    shape.threads = size_t{PrefillTiling::kTeams} * kLanes;
    shape.shared_bytes = tiling.shared_bytes();
  } else if (uses_tensor_cores(card, pool)) {
    const DecodeTiling tiling{pool.head_dim};
    size_t teams = DecodeTiling::kMostTeams;
    while (teams > 1 && static_cast<size_t>(tiling.shared_bytes(as_int(teams))) > shared_budget(card))
      --teams;
    plan.kernel = decode_attention_kernel(pool.head_dim);
    shape.threads = teams * kLanes;
    shape.shared_bytes = tiling.shared_bytes(as_int(teams));
    plan.least_split = teams * DecodeTiling::kStages * DecodeTiling::kKeys;
    blocks_each = 1;
  }
  if (rows == 1) {
    const size_t blocks = shape.blocks.x * shape.blocks.y * spans;
    plan.splits = invariant ? kInvariantContextSplits
                            : std::clamp<size_t>(blocks_each * card.multiprocessors / blocks, 1, 32);
    shape.blocks.y *= plan.splits;
  }
  return plan;
}

size_t most_split_blocks(const Card& card, size_t kv_heads, size_t group, bool invariant) {
  return invariant ? kInvariantRows * kv_heads * ceil_div(group, kShortRun) * kInvariantContextSplits
                   : 4 * card.multiprocessors;
}

}  // namespace triga::gpu
