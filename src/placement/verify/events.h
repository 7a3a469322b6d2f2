// What a check is asked, and what it tells as it goes. Both can cross to another process.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <variant>

#include "devices/kv_store.h"
#include "graph/graph.h"
#include "placement/fault.h"
#include "placement/verify/activations.h"

namespace triga::verify {

struct Settings {
  ModelCheck::Depth depth = ModelCheck::Depth::kShort;
  KvFormat kv_format;
  size_t step_tokens = 512;
  size_t threads = 0;                 // on the host; 0 is the CPU's default
  std::filesystem::path case_folder;  // empty writes no cases
  bool batch_invariant = false;
  StageFacts stage;
};

// One node, or one window of nodes, that failed. A later finding on the same nodes replaces it.
struct Finding {
  Segment nodes;
  Fault::Kind kind = Fault::Kind::kWrongResult;
  Fault::Condition condition = Fault::Condition::kAlways;
  std::string detail;
  double error = 0;
  double tolerance = 0;
  std::string case_file;
  bool in_whole_model = false;  // it passes when tried apart
  // If the device died: the run that it died in.
  Step step;
  bool fused = false;
};

enum class Stage { kOpening, kOnHost, kTrial, kWholeOutput, kDone };

struct Entered {
  Stage stage = Stage::kOpening;
  Finding suspect;  // in a trial: what it means if the device dies now
};

// The host is at some long work.
struct Alive {};

struct Passed {
  Segment nodes;
  double share = 0;  // of the tolerance, that its worst result took
};

// The model's result, with the quarantine in place. Both are relative to the reference's.
struct OutputCompared {
  double error = 0;
  double tolerance = 0;

  bool passed() const { return error <= tolerance; }
};

// Of the device's own memory, after a run.
struct MemoryHeld {
  size_t bytes = 0;
};

using Event = std::variant<Alive, Entered, Passed, Finding, OutputCompared, MemoryHeld>;
using Listener = std::function<void(const Event&)>;

}  // namespace triga::verify
