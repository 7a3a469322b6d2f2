#include "diagnose/phase_recorder.h"

#include <algorithm>
#include <map>
#include <span>
#include <utility>

#include "diagnose/call_summary.h"

namespace triga {
namespace {

// A step of more is named by its ends.
constexpr size_t kMaxNamedNodes = 4;

std::span<const Node> nodes_in(const Graph& graph, Segment segment) {
  return std::span(graph.nodes).subspan(segment.begin, segment.size());
}

std::vector<size_t> chain_lengths(std::span<const Node> nodes) {
  std::map<size_t, size_t> readers;  // by input
  for (const Node& node : nodes) {
    if (std::holds_alternative<op::Linear>(node.op)) ++readers[node.inputs[0].node];
  }
  std::vector<size_t> lengths;
  lengths.reserve(readers.size());
  for (const auto& [input, length] : readers) lengths.push_back(length);
  return lengths;
}

StepCost describe_step(const DeviceInfo& device, std::span<const Node> nodes) {
  const Node& first = nodes.front();
  StepCost step{
      first.name, std::string(first.op_name()), device.id, {}, {.offloaded = device.is_accelerator()}};
  for (const Node& node : nodes) step.nodes.push_back(node.name);
  if (step.cost.offloaded) step.chains = chain_lengths(nodes);

  if (nodes.size() > kMaxNamedNodes) {
    step.name += ".." + nodes.back().name;
    step.op = std::to_string(nodes.size()) + " nodes";
    return step;
  }
  const std::string scope = first.name.substr(0, first.name.rfind('.') + 1);
  for (const Node& node : nodes.subspan(1)) {
    step.name += '+' + node.name.substr(node.name.starts_with(scope) ? scope.size() : 0);
    step.op += '+' + std::string(node.op_name());
  }
  return step;
}

}  // namespace

PhaseRecorder::PhaseRecorder(std::string name, Observe observe, const Stopwatch& clock, bool keep_timeline)
    : observe_(std::move(observe)),
      clock_(clock),
      keep_timeline_(keep_timeline),
      phase_{.name = std::move(name), .interval = {.start = clock.seconds()}} {
  observe_(this);
}

PhaseRecorder::~PhaseRecorder() { observe_(nullptr); }

void PhaseRecorder::batch_started(const Graph& graph, const Batch& batch, KvFormat kv_format) {
  // A batch starts over, by another route, when a device refuses a node partway.
  if (!std::exchange(unfinished_, true)) {
    batch_start_ = clock_.seconds();
    phase_.tokens += batch.tokens();
    if (phase_.batches++ == 0) first_batch_start_ = batch_start_;
  }
  graph_ = &graph;
  work_.clear();
  for (const Node& node : graph.nodes) work_.push_back(work_of(node, batch, kv_format.dtype));
  step_start_ = clock_.seconds();
}

void PhaseRecorder::step_finished(const DeviceInfo& device, Segment nodes, const CallReport* report) {
  const Interval interval{step_start_, clock_.seconds() - step_start_};
  const size_t index = find_step(device, nodes);
  StepCost& step = phase_.steps[index];
  Cost call{.calls = 1, .seconds = interval.seconds};
  for (size_t node = nodes.begin; node < nodes.end; ++node) call.work += work_[node];
  step.cost += call;
  if (keep_timeline_) phase_.timeline.steps.push_back({index, interval});
  if (step.cost.offloaded) {
    const CallReport told = report != nullptr ? *report : CallReport();
    add_report(step.reports, told);
    if (keep_timeline_) phase_.timeline.reports.push_back(told);
  }
  unfinished_ = nodes.end != graph_->nodes.size();
  step_start_ = clock_.seconds();
}

// Batches may take different routes, so a step is known by its device and its nodes, and not by its place.
size_t PhaseRecorder::find_step(const DeviceInfo& device, Segment nodes) {
  const std::span<const Node> run = nodes_in(*graph_, nodes);
  for (auto [known, end] = steps_by_first_node_.equal_range(run.front().name); known != end; ++known) {
    const StepCost& step = phase_.steps[known->second];
    if (step.device == device.id && std::ranges::equal(step.nodes, run, {}, {}, &Node::name))
      return known->second;
  }
  phase_.steps.push_back(describe_step(device, run));
  return steps_by_first_node_.emplace(run.front().name, phase_.steps.size() - 1)->second;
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

PhaseProfile PhaseRecorder::finish_at_its_runs() && {
  phase_.interval = {first_batch_start_, step_start_ - first_batch_start_};
  return std::move(phase_);
}

}  // namespace triga
