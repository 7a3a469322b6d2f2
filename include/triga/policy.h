// Robot policies: from camera views, a state and a task to a chunk of actions. docs/robots.md is the guide.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "triga/export.h"
#include "triga/options.h"
#include "triga/outputs.h"

namespace triga {

// Every field but `model` has a default.
struct PolicyOptions {
  // A folder that LeRobot saved, a name in the store, or a hub name, which is pulled.
  std::string model;
  // Its stages are "vision", "prefix" and "expert".
  ParallelConfig parallel_config;
  // As in LLMOptions. Fewer than 16 bits move the actions, and give a warning.
  std::string weight_dtype = "auto";
  std::string kv_dtype = "f16";

  // In place of the policy's own statistics: the name of a data set among them, or a file.
  std::string statistics;
  // In place of the model that the policy names for its tokenizer and its backbone's config.
  std::string backbone;
  // The cameras that the robot has, if it lacks some of the policy's.
  std::vector<std::string> cameras;

  // How many submitted observations may wait to start, and how many chunks to be taken; by default 1.
  size_t queue_size = 0;

  bool operator==(const PolicyOptions&) const = default;
};

struct PolicyCamera {
  std::string name;  // "wrist", for observation.images.wrist
  std::string key;   // in config.json; it differs if training renamed the robot's camera
  size_t width = 0;  // in training; a view may have any size
  size_t height = 0;
};

struct PolicyInfo {
  std::string family;                 // "smolvla" or "pi0"
  std::vector<PolicyCamera> cameras;  // an observation has a view from each
  // Those that seem to have been empty in training, unless PolicyOptions::cameras made the choice.
  std::vector<PolicyCamera> unused_cameras;
  size_t state_size = 0;
  size_t action_size = 0;
  size_t chunk_size = 0;    // the steps in a chunk
  size_t action_steps = 0;  // how many of them the policy is meant to carry out before it looks again
  size_t noise_size = 0;    // for each step
  size_t max_task_tokens = 0;
};

// RGB pixels: bytes, or floats from 0 to 1.
struct CameraView {
  std::string_view camera;  // "wrist" or "observation.images.wrist"
  size_t width = 0;
  size_t height = 0;
  std::variant<std::span<const uint8_t>, std::span<const float>> pixels;
  bool channels_first = false;  // [3, height, width], and not [height, width, 3]
};

// It owns nothing, and is read only during the call that it is given to.
struct Observation {
  std::span<const CameraView> views;  // in any order
  std::span<const float> state;       // in the robot's units
  std::string_view task;
  // At most one of these; with neither, the noise is new each time.
  std::optional<uint64_t> seed{};
  std::span<const float> noise{};  // [chunk_size, noise_size]
};

// Seconds.
struct PolicyProfile {
  double prepare_time = 0;  // checking the observation, and resizing its views
  double vision_time = 0;
  double prefix_time = 0;
  double expert_time = 0;
  double wait_time = 0;  // in the queue, and for a stage that was busy
  double latency = 0;    // all of these
  size_t prefix_tokens = 0;
};

struct ActionChunk {
  std::vector<float> actions;  // [chunk_size, action_size], in the robot's units; all finite
  uint64_t observation = 0;    // what submit() gave; 0 from predict()
  size_t dropped = 0;          // observations since the last chunk that will have none
  PolicyProfile profile;
  RanOn ran_on;
};

// Any thread may call it. Calls that overlap share its stages as a pipeline, and each gets the actions that
// it would get alone. One that throws leaves `chunk` with no actions.
class TRIGA_API Policy {
 public:
  explicit Policy(const PolicyOptions& options);
  ~Policy();
  Policy(Policy&&) noexcept;
  Policy& operator=(Policy&&) noexcept;

  const PolicyInfo& info() const;

  // With the chunk and the task of the call before, it allocates nothing.
  void predict(const Observation& observation, ActionChunk& chunk);
  ActionChunk predict(const Observation& observation);

  // Checks and copies the observation, queues it, and gives its number, from 1. It never waits for a stage:
  // a full queue drops its oldest.
  uint64_t submit(const Observation& observation);
  // Takes the oldest chunk of a submitted observation, or throws the error that ended it. It waits up to
  // `timeout` seconds or, with none, while is_busy(). If it gives false, `chunk` is as it was.
  bool next(ActionChunk& chunk, std::optional<double> timeout = {});
  // Whether next() has something to give, or will have.
  bool is_busy() const;
  // Forgets all that was submitted, as at the start of an episode.
  void reset();

 private:
  friend struct PolicyAccess;
  struct Impl;

  explicit Policy(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl_;
};

}  // namespace triga
