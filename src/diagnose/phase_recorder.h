#pragma once

#include <string>
#include <unordered_map>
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
  void batch_started(const Graph& graph, const Batch& batch, KvFormat kv_format) override;
  void step_finished(const DeviceInfo& device, Segment nodes, const CallReport* report) override;
  size_t find_step(const DeviceInfo& device, Segment nodes);

  Model& model_;
  const Stopwatch& clock_;
  bool keep_timeline_;
  PhaseProfile phase_;
  std::unordered_multimap<std::string, size_t> steps_by_first_node_;

  // Of the batch in progress.
  const Graph* graph_ = nullptr;
  std::vector<Work> work_;  // by node
  bool unfinished_ = false;
  double step_start_ = 0;
  double batch_start_ = 0;
};

}  // namespace triga
