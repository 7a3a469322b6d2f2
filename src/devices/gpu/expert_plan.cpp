#include "devices/gpu/expert_plan.h"

#include <algorithm>

#include "devices/gpu/expert_table.h"
#include "devices/gpu/kernels/matmul.h"
#include "devices/gpu/segment_plan.h"

namespace triga::gpu {
namespace {

constexpr size_t kMostUngroupedTokens = 8;

ExpertPlan::Part part_for(const Weight& weight) {
  return {form_of(weight).value_or(Form::kF16), shape_of(weight), weight.columns()};
}

MatmulTiling tiling_of(const Card& card, Form form, bool few_tokens) {
  return {form, few_tokens, card.has_mma, card.has_async_copy};
}

// Gives the bytes that they take.
size_t lay_out(const ExpertPlan::Part& part, const Routing& routing, ExpertMatvecArgs::Shared& shared) {
  const size_t panels = static_cast<size_t>(part.shape.chunks) * layout_of(part.form).panels();
  BufferPlan plan;
  plan.add(panels * kPanelColumns * sizeof(uint16_t));
  shared = {
      as_int(plan.add(panels * sizeof(float))), as_int(plan.add(sizeof(float) * ExpertMatvecArgs::kTeams)),
      as_int(plan.add(sizeof(float) * ExpertMatvecArgs::kTeams * kTileRows)),
      as_int(plan.add(routing.experts * sizeof(ExpertMatrix))), as_int(plan.add(routing.shared_bytes()))};
  return plan.size();
}

}  // namespace

ExpertPlan::ExpertPlan(const Card& card, const op::MixExperts& op, size_t token_count, bool invariant)
    : parts{part_for(op.experts[0].gate), part_for(op.experts[0].up), part_for(op.experts[0].down)},
      routing{nullptr, as_int(op.experts.size()), as_int(op.chosen), op.renormalise},
      tokens(token_count),
      choices(tokens * op.chosen),
      runs(choices) {
  const size_t experts = op.experts.size();
  const bool rows_fit = std::ranges::all_of(parts, [&](const Part& part) {
    ExpertMatvecArgs::Shared shared{};
    return lay_out(part, routing, shared) <= card.shared_bytes;
  });
  // Grouping takes more kernels, and pays once tokens often choose the same expert.
  const bool is_sparse = tokens == 1 || (tokens <= kMostUngroupedTokens && 2 * choices <= experts);
  is_grouped = invariant || !rows_fit || !is_sparse;
  if (is_grouped) {
    few_tokens = choices <= experts * tiling_of(card, parts[kGate].form, true).tokens();
    run_rows = tiling_of(card, parts[kGate].form, few_tokens).tokens();
    runs = std::min(choices, (choices + experts * (run_rows - 1)) / run_rows);
  }

  const size_t rows = runs * run_rows;
  const size_t inner_bytes = rows * 2 * parts[kGate].padded_rows() * sizeof(float);
  const size_t down_bytes = rows * parts[kDown].padded_rows() * sizeof(float);
  BufferPlan memory;
  if (is_grouped) {
    inner_products = down_products = memory.add(std::max(inner_bytes, down_bytes));
    for (size_t& at : factors) at = memory.add(rows * sizeof(float));
    choice_list = memory.add(choices * sizeof(Choice));
    first_rows = memory.add(experts * sizeof(int));
    run_matrices = memory.add(kExpertParts * runs * sizeof(const char*));
    gathered_bytes =
        rows * narrow_pitch(std::max(parts[kGate].columns, parts[kDown].columns)) * sizeof(uint16_t);
  } else {
    inner_products = memory.add(inner_bytes);
    down_products = memory.add(down_bytes);
  }
  bytes = memory.size();
}

// Tiles are split for as long as all the blocks can run at once.
LaunchShape ExpertPlan::plan_matvec(const Card& card, int first, ExpertMatvecArgs& args) const {
  constexpr int kTeams = ExpertMatvecArgs::kTeams;
  const Part& part = parts[first];
  const auto blocks_with = [&](int splits) { return ceil_div(part.shape.tiles(), kTeams / splits); };
  args.tiles = part.shape.tiles();
  args.chunks = part.shape.chunks;
  args.splits = 1;
  while (args.splits * 2 <= std::min(kTeams, args.chunks) &&
         blocks_with(args.splits * 2) * args.count * choices <= 2 * card.multiprocessors)
    args.splits *= 2;
  return {{blocks_with(args.splits), static_cast<size_t>(routing.chosen * args.count), tokens},
          size_t{kTeams} * kLanes,
          lay_out(part, routing, args.shared)};
}

// Columns are never split, so a row's sums are the same in any batch. Blocks are as large as will still keep
// every multiprocessor busy.
LaunchShape ExpertPlan::matmul_shape(const Card& card, int first, int count) const {
  const MatmulTiling tiling = tiling_of(card, parts[first].form, few_tokens);
  TRIGA_CHECK(tiling.tokens() == as_int(run_rows));
  const size_t tiles = static_cast<size_t>(parts[first].shape.tiles()) * count;
  const auto shape_with = [&](size_t teams) {
    return LaunchShape{{runs, ceil_div(tiles, teams * MatmulArgs::kTeamTiles)},
                       teams * kLanes,
                       static_cast<size_t>(tiling.shared_bytes(as_int(teams)))};
  };
  for (size_t teams = MatmulArgs::kMostTeams; teams > 2; teams /= 2) {
    const LaunchShape shape = shape_with(teams);
    if (shape.shared_bytes <= card.shared_bytes && teams * MatmulArgs::kTeamTiles < 2 * tiles &&
        runs * shape.blocks.y >= 2 * card.multiprocessors)
      return shape;
  }
  return shape_with(2);
}

}  // namespace triga::gpu
