#include "engine/encoder_stage.h"

#include <numeric>
#include <utility>
#include <vector>

#include "base/error.h"
#include "engine/sampler.h"
#include "placement/report.h"

namespace triga {
namespace {

// A piece as the batch of one run.
class PieceBatch {
 public:
  PieceBatch(const Graph& graph, const MediaPiece& piece)
      : table_rows_(piece.rows),
        positions_(piece.rows),
        axis_positions_(piece.rows * kPositionAxes),
        output_rows_(piece.tokens),
        sequence_{.rows = piece.rows} {
    const size_t merged = graph.merged_rows();
    TRIGA_CHECK(piece.tokens != 0 && piece.tokens == piece.rows / merged);
    std::iota(positions_.begin(), positions_.end(), 0);
    for (size_t i = 0; i < piece.tokens; ++i) output_rows_[i] = static_cast<uint32_t>(i * merged);
    for (size_t node = 0; node < graph.body().begin; ++node)
      inputs_.push_back(values_.emplace_back(piece.rows * graph.nodes[node].width).data());
    piece.fill({table_rows_, axis_positions_, inputs_});
  }

  Batch view() const {
    return {table_rows_, positions_, {&sequence_, 1}, output_rows_, axis_positions_, inputs_};
  }

 private:
  std::vector<TokenId> table_rows_;
  std::vector<uint32_t> positions_;
  std::vector<uint32_t> axis_positions_;
  std::vector<uint32_t> output_rows_;
  BatchSequence sequence_;
  std::vector<std::vector<float>> values_;
  std::vector<float*> inputs_;
};

}  // namespace

EncoderStage::EncoderStage(Encoder encoder, const Tower& tower, PlaceRequest request)
    : processor_(std::move(encoder.processor)), tower_config_(tower.config) {
  request.source.is_encoder = true;
  request.sizes.step_tokens = processor_.sample.rows;
  request.sizes.step_outputs = processor_.sample.tokens;
  placed_ = place(std::move(encoder.graph), request);
  no_cache_ = placed_->make_kv(request.sizes.kv_format, KvSizes());
  workspace_ = placed_->make_workspace(processor_.sample.rows);
}

RanOn EncoderStage::encode(const MediaPiece& piece, std::span<float> result) {
  TRIGA_CHECK(result.size() == piece.tokens * row_size());
  const PieceBatch batch(placed_->graph(), piece);
  const StageTurn turn = take_turn();
  StepWorkspace own =
      piece.rows > processor_.sample.rows ? placed_->make_workspace(piece.rows) : StepWorkspace();
  const auto node_counts =
      placed_->run(batch.view(), own.pages ? own : workspace_, *no_cache_, result.data());
  if (!all_finite(result))
    fail(ErrorKind::kNumeric, "the encoder's result is not finite. Its weights may be damaged.");
  return shares_of(*placed_, node_counts);
}

}  // namespace triga
