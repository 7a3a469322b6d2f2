#include "engine/step_runner.h"

#include "base/error.h"

namespace triga {

StepRunner::StepRunner(const EngineArgs& args)
    : model_(*args.model),
      workspace_(*args.workspace),
      kv_lease_(args.kv_cache),
      workspace_lease_(args.workspace) {}

void StepRunner::check_tokens(const ScheduledSequence& sequence, const SequenceMedia& media, size_t rows,
                              size_t outputs) const {
  const size_t size = sequence.tokens.size();
  if (sequence.cached >= size || sequence.outputs > size - sequence.cached) {
    fail(ErrorKind::kInvalidArgument, "request {} has {} tokens, with {} cached and {} outputs",
         sequence.request_id, size, sequence.cached, sequence.outputs);
  }
  if (rows + size - sequence.cached > workspace_.tokens + workspace_.overshoot ||
      outputs + sequence.outputs > workspace_.output_rows + workspace_.overshoot) {
    fail(ErrorKind::kInvalidArgument, "a step may have at most {} tokens and {} outputs", workspace_.tokens,
         workspace_.output_rows);
  }
  for (size_t slot = sequence.cached; slot < size; ++slot) {
    if (!media.piece.contains(slot)) model_.check_token_ids(sequence.tokens.subspan(slot, 1));
  }
}

}  // namespace triga
