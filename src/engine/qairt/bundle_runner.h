#pragma once

#include <vector>

#include "engine/qairt/bundle_memory.h"
#include "engine/qairt/chunk_inputs.h"
#include "engine/step_runner.h"

namespace triga::qairt {

// Which of `sizes` takes the next of `tokens`, after `past`: of those with room for the past, the one with
// the fewest rows that takes them all, or else with the most; and of those the shortest context.
size_t choose_size(std::span<const GraphSize> sizes, size_t past, size_t tokens);

// Runs a step of one sequence in chunks, each through the shards in order. A step allocates nothing.
class BundleRunner final : public StepRunner {
 public:
  explicit BundleRunner(const EngineArgs& args);

  std::span<const float> run(std::span<const ScheduledSequence> sequences, std::span<Draw> draws,
                             std::span<const SequenceMedia> media) override;
  const RanOn& last_ran_on() const override { return on_npu_; }

 private:
  struct BoundShard {
    const GraphSpec* spec;
    std::vector<std::byte*> inputs;
    std::unique_ptr<BoundGraph> graph;
    PlacedTensor result;  // its hidden state, or the logits
  };

  // The graphs of one size.
  struct Pass {
    std::vector<BoundShard> shards;
    size_t caching_shards = 0;  // those after this many only make logits
    std::vector<PlacedTensor> new_entries;
    size_t most_media_rows = SIZE_MAX;  // that its deep rows hold
  };

  Pass bind(size_t size) const;
  void check(std::span<const ScheduledSequence> sequences, const SequenceMedia& media) const;
  void run_chunk(const Pass& pass, const Chunk& chunk, bool needs_logits);
  void cache_chunk(const Pass& pass, const Chunk& chunk);

  const BundleModel& model_;
  HostCache& cache_;
  const BundleWorkspace& workspace_;
  ChunkInputs inputs_;
  std::vector<Pass> passes_;  // as Bundle::sizes
  const RanOn on_npu_;
};

}  // namespace triga::qairt
