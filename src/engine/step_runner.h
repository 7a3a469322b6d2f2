// Runs a step, behind ModelRunner. Unlike that, it takes media, and can have a device draw the tokens.
#pragma once

#include <span>

#include "devices/draw.h"
#include "engine/ran_on.h"
#include "engine/sequence_media.h"
#include "engine/step_memory.h"
#include "triga/scheduler.h"

namespace triga {

// Model::make_runner makes one. It holds its KV cache and its workspace for as long as it lives.
class StepRunner {
 public:
  virtual ~StepRunner() = default;

  // As ModelRunner::run. `draws` are as for PlacedGraph::run: a row whose token was drawn holds no logits.
  // media: none, or one for each sequence.
  virtual std::span<const float> run(std::span<const ScheduledSequence> sequences, std::span<Draw> draws,
                                     std::span<const SequenceMedia> media) = 0;
  // Counts an encoder's run in ran_on().
  void tally(const RanOn& shares) { tally_.add(shares); }

  size_t vocab_size() const { return model_.config().vocab_size; }
  size_t row_size() const { return model_.row_size(); }
  virtual const RanOn& last_ran_on() const = 0;
  const RanOn& ran_on() const { return tally_.shares().empty() ? last_ran_on() : tally_.shares(); }

 protected:
  // `args` is completed.
  explicit StepRunner(const EngineArgs& args);

  // Callers may write their own steps. This checks what every runner relies on, given the rows and the
  // outputs of the step's earlier sequences.
  void check_tokens(const ScheduledSequence& sequence, const SequenceMedia& media, size_t rows,
                    size_t outputs) const;

 private:
  const Model& model_;  // the leases keep both alive
  const Workspace& workspace_;
  ExclusivePart::Lease kv_lease_;
  ExclusivePart::Lease workspace_lease_;
  RanOnTally tally_;
};

}  // namespace triga
