#include "engine/policy/stage_runner.h"

#include <numeric>
#include <utility>

#include "base/arithmetic.h"
#include "base/error.h"

namespace triga {

StageRunner::StageRunner(Graph graph, const PlaceRequest& request)
    : placed_(place(std::move(graph), request)), merged_rows_(placed_->graph().merged_rows()) {
  const Placement& sizes = request.sizes;
  if (!placed_->graph().kv_parts().empty())
    blocks_.resize(ceil_div(sizes.context_tokens, sizes.kv_format.block_tokens));
  std::iota(blocks_.begin(), blocks_.end(), 0);
  kv_ = placed_->make_kv(sizes.kv_format, KvSizes{.blocks = blocks_.size()});
  workspace_ = placed_->make_workspace(sizes.step_tokens);

  token_ids_.resize(sizes.step_tokens);
  positions_.resize(sizes.step_tokens);
  axis_positions_.resize(sizes.step_tokens * kPositionAxes);
  output_rows_.resize(sizes.step_outputs);
  for (size_t input = 0; input < placed_->graph().body().begin; ++input)
    inputs_.push_back(values_.emplace_back(sizes.step_tokens * input_width(input)).data());
}

void StageRunner::give_memory(size_t slots, const float* rows) {
  placed_->write_memory(*kv_, {blocks_, 0, slots}, rows);
  given_slots_ = slots;
}

std::span<const size_t> StageRunner::run(const StageStep& step, std::span<float> result) {
  const size_t outputs = std::min(result.size() / result_width(), step.rows / merged_rows_);
  TRIGA_CHECK(step.rows <= token_ids_.size() && outputs <= output_rows_.size());
  for (size_t i = 0; i < outputs; ++i)
    output_rows_[i] = static_cast<uint32_t>(step.rows - (outputs - i) * merged_rows_);

  const BatchSequence sequence{.rows = step.rows,
                               .cached = given_slots_,
                               .blocks = blocks_,
                               .two_way = step.two_way,
                               .given_slots = given_slots_};
  const Batch batch{.token_ids = std::span(token_ids_).first(step.rows),
                    .positions = std::span(positions_).first(step.rows),
                    .sequences = {&sequence, 1},
                    .output_rows = std::span(output_rows_).first(outputs),
                    .axis_positions = std::span(axis_positions_).first(step.rows * kPositionAxes),
                    .inputs = inputs_};
  return placed_->run(batch, workspace_, *kv_, result.data());
}

}  // namespace triga
