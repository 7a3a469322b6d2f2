#pragma once

#include <functional>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/stopwatch.h"
#include "devices/device.h"
#include "diagnose/phase_profile.h"
#include "triga/outputs.h"

namespace triga {

// Records all that a model runs for as long as it lives. Its own bookkeeping is left out of the steps' times.
class PhaseRecorder final : private RunObserver {
 public:
  // Sets the observer of what is to be recorded.
  using Observe = std::function<void(RunObserver*)>;

  // What it observes outlives it, as does `clock`.
  PhaseRecorder(std::string name, Observe observe, const Stopwatch& clock, bool keep_timeline);
  ~PhaseRecorder() override;
  PhaseRecorder(const PhaseRecorder&) = delete;
  PhaseRecorder& operator=(const PhaseRecorder&) = delete;

  // Adds the engine's own part of the step that has just ended.
  void add_engine_step(const StepProfile& step);

  // The phase lasts from its making until now.
  PhaseProfile finish() &&;
  // The phase lasts from the start of its first run to the end of its last.
  PhaseProfile finish_at_its_runs() &&;

 private:
  void batch_started(const Graph& graph, const Batch& batch, KvFormat kv_format) override;
  void step_finished(const DeviceInfo& device, Segment nodes, const CallReport* report) override;
  size_t find_step(const DeviceInfo& device, Segment nodes);

  Observe observe_;
  const Stopwatch& clock_;
  bool keep_timeline_;
  PhaseProfile phase_;
  std::unordered_multimap<std::string, size_t> steps_by_first_node_;
  double first_batch_start_ = 0;

  // Of the batch in progress.
  const Graph* graph_ = nullptr;
  std::vector<Work> work_;  // by node
  bool unfinished_ = false;
  double step_start_ = 0;
  double batch_start_ = 0;
};

}  // namespace triga
