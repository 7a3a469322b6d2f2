#pragma once

#include <string>
#include <vector>

#include "base/stopwatch.h"
#include "diagnose/phase_profile.h"
#include "engine/model.h"
#include "triga/outputs.h"

namespace triga {

// Records all that a model runs for as long as it lives. Its own bookkeeping is left out of the steps' times.
class PhaseRecorder final : private RunObserver {
 public:
  // `model` and `clock` outlive it.
  PhaseRecorder(std::string name, Model& model, const Stopwatch& clock, bool keep_timeline);
  ~PhaseRecorder() override;
  PhaseRecorder(const PhaseRecorder&) = delete;
  PhaseRecorder& operator=(const PhaseRecorder&) = delete;

  // Adds the engine's own part of the step that has just ended.
  void add_engine_step(const StepProfile& step);

  PhaseProfile finish() &&;

 private:
  void batch_started(const Batch& batch, KvFormat kv_format) override;
  void step_finished(const DeviceInfo& device, Segment nodes) override;

  Model& model_;
  const Graph& graph_;
  const Stopwatch& clock_;
  bool keep_timeline_;
  PhaseProfile phase_;

  // Of the batch in progress.
  std::vector<Work> work_;  // by node
  size_t next_step_ = 0;
  double step_start_ = 0;
  double batch_start_ = 0;
};

}  // namespace triga
