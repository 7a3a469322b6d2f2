#include "models/policies/stage_rows.h"

#include <algorithm>

#include "base/error.h"
#include "models/policies/stage_graphs.h"

namespace triga {
namespace {

void place_stage_row(const StageRows& rows, size_t row, TokenId token, size_t position) {
  TRIGA_CHECK(row < rows.token_ids.size());
  rows.token_ids[row] = token;
  rows.positions[row] = static_cast<uint32_t>(position);
  const std::span<uint32_t> axes = rows.axis_positions.subspan(row * kPositionAxes, kPositionAxes);
  std::ranges::fill(axes, rows.positions[row]);
  axes[kChunkAxis] = static_cast<uint32_t>(row);
}

}  // namespace

void PrefixWriter::add_tokens(std::span<const TokenId> tokens, float factor) {
  for (const TokenId token : tokens) std::ranges::fill(append(token, factor), 0.0F);
}

void PrefixWriter::add_rows(std::span<const float> values, float factor) {
  for (; !values.empty(); values = values.subspan(hidden_)) {
    std::ranges::transform(values.first(hidden_), add_row().begin(),
                           [factor](float value) { return value * factor; });
  }
}

std::span<float> PrefixWriter::append(TokenId token, float token_factor) {
  const size_t row = size_++;
  place_stage_row(rows_, row, token, row);
  std::fill_n(rows_.inputs[0] + row * hidden_, hidden_, token_factor);
  return {rows_.inputs[1] + row * hidden_, hidden_};
}

size_t write_noisy_actions(const PolicyConfig& config, const ExpertParts& parts, size_t leading,
                           const StageRows& rows) {
  TRIGA_CHECK(parts.step < config.flow_steps &&
              parts.actions.size() == config.chunk_size * config.padded_action_size);
  const size_t count = leading + config.chunk_size;
  for (size_t row = 0; row < count; ++row)
    place_stage_row(rows, row, static_cast<TokenId>(parts.step), parts.prefix_rows + row);
  std::ranges::copy(parts.actions, std::fill_n(rows.inputs[0], leading * config.padded_action_size, 0.0F));
  return count;
}

}  // namespace triga
