// Runs a step on the placed graph, behind ModelRunner. Unlike that, it can have a device draw the tokens.
#pragma once

#include <span>
#include <vector>

#include "engine/ran_on.h"
#include "engine/sequence_media.h"
#include "engine/step_memory.h"
#include "triga/scheduler.h"

namespace triga {

class StepRunner {
 public:
  // `args` is completed.
  explicit StepRunner(const EngineArgs& args);

  // As ModelRunner::run. `draws` are as for PlacedGraph::run: a row whose token was drawn holds no logits.
  // media: none, or one for each sequence.
  std::span<const float> run(std::span<const ScheduledSequence> sequences, std::span<Draw> draws = {},
                             std::span<const SequenceMedia> media = {});
  // Counts an encoder's run in ran_on().
  void tally(const RanOn& shares) { tally_.add(shares); }

  size_t vocab_size() const { return model_.config().vocab_size; }
  size_t row_size() const { return model_.row_size(); }
  const RanOn& last_ran_on() const { return last_ran_on_; }
  const RanOn& ran_on() const { return tally_.shares().empty() ? last_ran_on_ : tally_.shares(); }

 private:
  void note_shares(std::span<const size_t> node_counts);
  void check(const ScheduledSequence& sequence, const SequenceMedia& media) const;
  void check_blocks(const ScheduledSequence& sequence) const;
  void check_state(const ScheduledSequence& sequence) const;
  void write_memory(const ScheduledSequence& sequence, const SequenceMedia& media);
  void add_rows(const ScheduledSequence& sequence, const SequenceMedia& media);
  void fill_inputs(size_t row, const float* media_row);

  Model& model_;  // the leases keep all three alive
  const KVCache& kv_;
  Workspace& workspace_;
  ExclusivePart::Lease kv_lease_;
  ExclusivePart::Lease workspace_lease_;

  std::vector<TokenId> token_ids_;
  std::vector<uint32_t> positions_;
  std::vector<uint32_t> axis_positions_;
  std::vector<float*> inputs_;  // by Input node, in the workspace
  std::vector<BatchSequence> sequences_;
  std::vector<uint32_t> output_rows_;

  std::vector<size_t> slot_tokens_;  // by slot: after how many tokens its state is; 0 if it has none

  std::vector<size_t> last_node_counts_;
  RanOn last_ran_on_;
  RanOnTally tally_;
};

}  // namespace triga
