// Where the time of a prefill, a decode or a stage went. Times are seconds.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "devices/run_observer.h"
#include "graph/work.h"

namespace triga {

struct Cost {
  size_t calls = 0;
  double seconds = 0;
  Work work;
  std::vector<Work> parts;  // for a sum of several steps, the work of each
  bool offloaded = false;   // an accelerator ran some of it

  Cost& operator+=(const Cost& other);
};

// What a device runs as one: a node, a few that it fused, or all that an accelerator is sent in one call.
struct StepCost {
  std::string name;  // such as "layers.3.mlp.gate_proj+up_proj+act"
  std::string op;    // such as "linear+linear+swiglu"
  std::string device;
  std::vector<std::string> nodes;
  Cost cost;

  // On an accelerator alone.
  std::vector<size_t> chains;  // for each value that its linears read, how many do
  CallReport reports;          // summed
};

struct NamedCost {
  std::string name;
  Cost cost;
};

// Its start counts from the start of the profile.
struct Interval {
  double start = 0;
  double seconds = 0;
};

// Every call, in order. A deque grows without stopping to move what it holds.
struct Timeline {
  struct StepCall {
    size_t step;  // in PhaseProfile::steps
    Interval interval;
  };
  struct EngineCall {
    std::string_view name;  // a literal
    Interval interval;
  };

  std::deque<StepCall> steps;
  std::deque<CallReport> reports;  // one for each of those that is offloaded
  std::deque<EngineCall> engine;
};

struct PhaseProfile {
  std::string name;  // "prefill" or "decode", or the stage of an encoder or a policy
  size_t tokens = 0;
  bool counts_rows = false;  // its tokens are the rows that an encoder or a policy's stage reads
  size_t batches = 0;
  Interval interval;  // by the wall clock
  // Empty if the phase did not go through the engine.
  std::optional<double> schedule_time;
  std::optional<double> sample_time;
  std::vector<StepCost> steps;  // in the order first run
  Timeline timeline;            // empty unless asked for

  // All of the steps together.
  Cost model() const;
  // Those that ran on the host.
  Cost host() const;
  // The steps summed by one of their fields, such as &StepCost::op; the slowest first.
  std::vector<NamedCost> by(std::string StepCost::* field) const;
};

}  // namespace triga
