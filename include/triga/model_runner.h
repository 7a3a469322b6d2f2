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

  // Logits [the sequences' outputs in order, row_size()], which last until the next call. An embedding model
  // gives its last hidden states instead.
  std::span<const float> run(std::span<const ScheduledSequence> sequences);

  size_t vocab_size() const;
  size_t row_size() const;  // the same, unless it is an embedding model
  // Of all its runs so far, and of the last alone. Before the first, each is what a prompt would run on.
  RanOn ran_on() const;
  const RanOn& last_ran_on() const;

 private:
  class TRIGA_HIDDEN Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace triga
