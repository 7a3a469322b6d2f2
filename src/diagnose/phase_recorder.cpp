#include "diagnose/phase_recorder.h"

#include <utility>

namespace triga {
namespace {

StepCost describe_step(const Graph& graph, const DeviceInfo& device, Segment nodes) {
  const Node& first = graph.nodes[nodes.begin];
  const std::string scope = first.name.substr(0, first.name.rfind('.') + 1);
  StepCost step{first.name, std::string(first.op_name()), device.id, {first.name}, {}};
  for (size_t index = nodes.begin + 1; index < nodes.end; ++index) {
    const Node& node = graph.nodes[index];
    step.name += '+' + node.name.substr(node.name.starts_with(scope) ? scope.size() : 0);
    step.op += '+' + std::string(node.op_name());
    step.nodes.push_back(node.name);
  }
  return step;
}

}  // namespace

PhaseRecorder::PhaseRecorder(std::string name, Model& model, const Stopwatch& clock, bool keep_timeline)
    : model_(model),
      graph_(model.placed().graph()),
      clock_(clock),
      keep_timeline_(keep_timeline),
      phase_{.name = std::move(name), .interval = {.start = clock.seconds()}},
      work_(graph_.nodes.size()) {
  model_.set_observer(this);
}

PhaseRecorder::~PhaseRecorder() { model_.set_observer(nullptr); }

void PhaseRecorder::batch_started(const Batch& batch, KvFormat kv_format) {
  batch_start_ = clock_.seconds();
  phase_.tokens += batch.tokens();
  ++phase_.batches;
  for (size_t node = 0; node < work_.size(); ++node) {
    work_[node] = work_of(graph_.nodes[node], batch, kv_format.dtype);
  }
  next_step_ = 0;
  step_start_ = clock_.seconds();
}

void PhaseRecorder::step_finished(const DeviceInfo& device, Segment nodes) {
  const Interval interval{step_start_, clock_.seconds() - step_start_};
  if (next_step_ == phase_.steps.size()) phase_.steps.push_back(describe_step(graph_, device, nodes));
  Cost call{.calls = 1, .seconds = interval.seconds};
  for (size_t node = nodes.begin; node < nodes.end; ++node) call.work += work_[node];
  phase_.steps[next_step_].cost += call;
  if (keep_timeline_) phase_.timeline.steps.push_back({next_step_, interval});
  ++next_step_;
  step_start_ = clock_.seconds();
}

void PhaseRecorder::add_engine_step(const StepProfile& step) {
  phase_.schedule_time = phase_.schedule_time.value_or(0) + step.schedule_time;
  phase_.sample_time = phase_.sample_time.value_or(0) + step.sample_time;
  if (!keep_timeline_) return;
  // The engine gives durations alone. It schedules just before the model runs, and samples just after.
  phase_.timeline.engine.push_back({"scheduling", {batch_start_ - step.schedule_time, step.schedule_time}});
  phase_.timeline.engine.push_back({"sampling", {step_start_, step.sample_time}});
}

PhaseProfile PhaseRecorder::finish() && {
  phase_.interval.seconds = clock_.seconds() - phase_.interval.start;
  return std::move(phase_);
}

}  // namespace triga
