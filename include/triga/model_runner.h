#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "triga/engine_args.h"
#include "triga/outputs.h"
#include "triga/scheduler.h"

namespace triga {

// Runs the model on what a Scheduler chose. It holds its KVCache and Workspace for as long as it lives.
class TRIGA_API ModelRunner {
 public:
  explicit ModelRunner(const EngineArgs& args);
  ~ModelRunner();
  ModelRunner(ModelRunner&&) noexcept;
  ModelRunner& operator=(ModelRunner&&) noexcept;

  // Logits [the sequences' outputs in order, vocab_size()], which last until the next call.
  std::span<const float> run(std::span<const ScheduledSequence> sequences);

  size_t vocab_size() const;
  RanOn ran_on() const;

 private:
  class TRIGA_HIDDEN Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace triga
