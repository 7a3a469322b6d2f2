// The shape of a robot policy's network, and what it takes and gives.
#pragma once

#include <cstddef>
#include <string>
#include <variant>
#include <vector>

#include "formats/vision_config.h"

namespace triga {

// A stack of decoder layers.
struct StackShape {
  size_t hidden = 0;
  size_t inner = 0;  // of the MLP
  size_t layers = 0;
  size_t heads = 0;
  size_t kv_heads = 0;
  size_t head_dim = 0;
  float epsilon = 0;
};

struct SmolVlaConfig {
  // An expert layer attends to the actions too if the number of its backbone layer is a multiple of this.
  // The others see only the prefix; with 0, all do.
  size_t self_attention_period = 0;
  bool marks_images = false;  // with special tokens before and after each
  size_t empty_cameras = 0;   // how many missing views LeRobot replaces by masked ones
  bool adapts_to_aloha = false;
};

struct Pi0Config {};

struct CameraFeature {
  std::string key;        // as in config.json: "observation.images.camera1"
  std::string robot_key;  // what the preprocessor renames to `key`; or `key`
  size_t width = 0;
  size_t height = 0;
  // Training left it empty: it is a placeholder, or the robot's cameras filled only others.
  bool is_unused = false;
};

struct PolicyConfig {
  std::string type;  // "smolvla" or "pi0"
  std::variant<SmolVlaConfig, Pi0Config> family;

  std::vector<CameraFeature> cameras;  // in the order in which they enter the prefix
  size_t state_size = 0;
  size_t action_size = 0;
  size_t padded_state_size = 0;
  size_t padded_action_size = 0;
  size_t chunk_size = 0;
  size_t action_steps = 0;
  size_t max_task_tokens = 0;  // with the newline, and all that the tokenizer adds

  size_t flow_steps = 0;
  double min_period = 0;  // of the time's embedding
  double max_period = 0;

  VisionConfig vision;  // views are resized to image_size a side; `pixels` and `family` are not read
  size_t vocab_size = 0;
  StackShape backbone;  // with the layers that the policy keeps
  StackShape expert;
};

}  // namespace triga
