#pragma once

#include <vector>

#include "engine/graph_memory.h"
#include "engine/step_runner.h"

namespace triga {

// Runs a step on the placed graph.
class GraphRunner final : public StepRunner {
 public:
  explicit GraphRunner(const EngineArgs& args);

  std::span<const float> run(std::span<const ScheduledSequence> sequences, std::span<Draw> draws,
                             std::span<const SequenceMedia> media) override;
  const RanOn& last_ran_on() const override { return last_ran_on_; }

 private:
  void note_shares(std::span<const size_t> node_counts);
  void check(const ScheduledSequence& sequence, const SequenceMedia& media) const;
  void check_blocks(const ScheduledSequence& sequence) const;
  void check_state(const ScheduledSequence& sequence) const;
  void write_memory(const ScheduledSequence& sequence, const SequenceMedia& media);
  void add_rows(const ScheduledSequence& sequence, const SequenceMedia& media);
  void fill_inputs(size_t row, const float* media_row);

  GraphModel& model_;
  const PagedCache& kv_;
  GraphWorkspace& workspace_;

  std::vector<TokenId> token_ids_;
  std::vector<uint32_t> positions_;
  std::vector<uint32_t> axis_positions_;
  std::vector<float*> inputs_;  // by Input node, in the workspace
  std::vector<BatchSequence> sequences_;
  std::vector<uint32_t> output_rows_;

  std::vector<size_t> slot_tokens_;  // by slot: after how many tokens its state is; 0 if it has none

  std::vector<size_t> last_node_counts_;
  RanOn last_ran_on_;
};

}  // namespace triga
