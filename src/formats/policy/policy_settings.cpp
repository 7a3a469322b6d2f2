#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "formats/limits.h"
#include "formats/policy/policy_reader.h"
#include "formats/policy/policy_statistics.h"

namespace triga {
namespace {

constexpr std::string_view kEmptyCamera = "observation.images.empty_camera_";
constexpr Interval kPeriodRange{1e-9, 1e9};

// As PolicyReader::keys.
constexpr auto kSharedPolicyKeys = std::to_array<std::string_view>(
    {// Those that are read.
     "type", "input_features", "output_features", "chunk_size", "n_action_steps", "max_state_dim",
     "max_action_dim", "empty_cameras", "min_period", "max_period", "rtc_config", "use_peft",
     // Those that the processors have copies of.
     "normalization_mapping", "tokenizer_max_length",
     // Those of training, publishing and PyTorch.
     "n_obs_steps", "device", "dtype", "use_amp", "push_to_hub", "repo_id", "private", "tags", "license",
     "trust_remote_code", "gradient_checkpointing", "pretrained_", "optimizer_", "scheduler_", "compile_",
     "freeze_", "train_"});

// Each release of LeRobot adds keys, nearly all for training, so one that we do not know is not refused.
void warn_of_unknown_keys(const JsonSection& file, const PolicyReader& reader) {
  for (const std::string_view key : file.keys()) {
    const auto covers = [key](std::string_view known) {
      return known.ends_with('_') ? key.starts_with(known) : key == known;
    };
    if (std::ranges::any_of(kSharedPolicyKeys, covers) || std::ranges::any_of(reader.keys, covers)) continue;
    log_warning("{} has {}, which is no setting of {} in LeRobot 0.7. Triga ignores it.", file.file(),
                quote(key), reader.type);
  }
}

size_t read_vector_size(const JsonSection& file, std::string_view group, std::string_view key,
                        std::string_view padding_key, size_t padded, const PolicyReader& reader) {
  const JsonSection features = file.section(group);
  if (!features.has(key)) {
    if (reader.pads_absent_features) return padded;
    fail(ErrorKind::kInvalidFile, "{} has no {} among its {}", file.file(), key, group);
  }
  const JsonSection feature = features.section(key);
  const std::vector<int64_t> shape = feature.integers("shape");
  if (shape.size() != 1) {
    fail(ErrorKind::kInvalidFile, "{}: {} has {} numbers, not 1", file.file(), feature.path_of("shape"),
         shape.size());
  }
  const size_t size = checked_size(file.file(), feature.path_of("shape"), shape[0], kMaxJoints);
  if (size > padded) {
    fail(ErrorKind::kInvalidFile, "{}: {} has {} values, more than its {} of {}", file.file(), key, size,
         padding_key, padded);
  }
  return size;
}

CameraFeature read_camera(const JsonSection& feature, std::string_view key) {
  std::vector<int64_t> shape = feature.integers("shape");
  if (shape.size() == 3 && shape[0] != 3) std::rotate(shape.begin(), shape.end() - 1, shape.end());
  if (shape.size() != 3 || shape[0] != 3) {
    fail(ErrorKind::kUnsupported, "{}: the shape of the camera {} is not [3, height, width]", feature.file(),
         quote(key));
  }
  return {.key = std::string(key),
          .width = checked_size(feature.file(), "the width of " + quote(key), shape[2], kMaxCameraSide),
          .height = checked_size(feature.file(), "the height of " + quote(key), shape[1], kMaxCameraSide)};
}

std::vector<CameraFeature> read_cameras(const JsonSection& file) {
  std::vector<CameraFeature> cameras;
  const JsonSection features = file.section("input_features");
  for (const std::string_view key : features.keys()) {
    const JsonSection feature = features.section(key);
    const std::string_view type = feature.string("type").value_or("");
    if (!is_feature_type(type)) {
      fail(ErrorKind::kInvalidFile, "{}: the feature {} has the type {}, which LeRobot does not have",
           file.file(), quote(key), quote(type));
    }
    if (type == "VISUAL") cameras.push_back(read_camera(feature, key));
  }
  for (size_t i = 0; i < read_empty_cameras(file); ++i) {
    const std::string key = fmt::format("{}{}", kEmptyCamera, i);
    if (!features.has(key)) cameras.push_back({.key = key, .width = 640, .height = 480});
  }
  checked_size(file.file(), "the number of cameras", std::ssize(cameras), kMaxPolicyCameras);
  return cameras;
}

// A fine-tuned policy keeps all its base model's cameras, of which the robot may have had only some. Those
// are the ones that its own were renamed to, or that have statistics.
void name_robot_cameras(const PolicyProcessors& processors, std::vector<CameraFeature>& cameras) {
  const auto is_renamed = [&](const CameraFeature& camera) {
    return processors.robot_keys.contains(camera.key);
  };
  const std::set<std::string> measured = features_with_statistics(processors.state);
  const auto was_seen = [&](const CameraFeature& camera) {
    return is_renamed(camera) || measured.contains(camera.key);
  };
  const bool shows_use = std::ranges::any_of(cameras, was_seen);
  for (CameraFeature& camera : cameras) {
    if (is_renamed(camera)) {
      camera.robot_key = processors.robot_keys.at(camera.key);
      continue;
    }
    camera.robot_key = camera.key;
    const auto is_source = [&](const auto& entry) { return entry.second == camera.key; };
    camera.is_unused = camera.key.starts_with(kEmptyCamera) ||
                       std::ranges::any_of(processors.robot_keys, is_source) ||
                       (shows_use && !was_seen(camera));
  }
}

}  // namespace

size_t read_empty_cameras(const JsonSection& file) {
  return file.integer("empty_cameras").value_or(0) == 0 ? 0 : *file.size("empty_cameras", kMaxPolicyCameras);
}

size_t read_view_side(const JsonSection& file, std::string_view key, size_t usual) {
  if (!file.has(key) && !file.is_null(key)) return usual;
  const std::vector<int64_t> sides = file.integers(key);
  if (sides.size() != 2 || sides[0] != sides[1])
    fail(ErrorKind::kUnsupported, "{0}: {1} is not two equal sides, such as [{2}, {2}]", file.file(), key,
         usual);
  return checked_size(file.file(), key, sides[0], kMaxTileSize);
}

void expect_switch(const JsonSection& section, std::string_view key, bool usual) {
  if (section.boolean(key).value_or(usual) == usual) return;
  fail(ErrorKind::kUnsupported, "{}: {} is {}, and Triga runs a policy only with it {}", section.file(),
       section.path_of(key), !usual, usual);
}

PolicyConfig read_policy_settings(const JsonSection& file, const PolicyReader& reader,
                                  const PolicyProcessors& processors) {
  warn_of_unknown_keys(file, reader);
  if (file.has("rtc_config") && file.section("rtc_config").boolean("enabled").value_or(true)) {
    fail(ErrorKind::kUnsupported,
         "{}: rtc_config turns on real-time chunking, which Triga does not do. Set it to null to predict "
         "each chunk on its own.",
         file.file());
  }
  PolicyConfig config{
      .type = std::string(reader.type),
      .cameras = read_cameras(file),
      .padded_state_size = file.size("max_state_dim", kMaxJoints).value_or(32),
      .padded_action_size = file.size("max_action_dim", kMaxJoints).value_or(32),
      .chunk_size = file.size("chunk_size", kMaxChunkSteps).value_or(50),
      .action_steps = file.size("n_action_steps", kMaxChunkSteps).value_or(50),
      .max_task_tokens = processors.max_task_tokens,
      .flow_steps = file.size(reader.flow_steps_key, kMaxFlowSteps).value_or(10),
      .min_period = file.number("min_period", kPeriodRange).value_or(4e-3),
      .max_period = file.number("max_period", kPeriodRange).value_or(4),
  };
  config.state_size = read_vector_size(file, "input_features", kStateFeature, "max_state_dim",
                                       config.padded_state_size, reader);
  config.action_size = read_vector_size(file, "output_features", kActionFeature, "max_action_dim",
                                        config.padded_action_size, reader);
  if (config.action_steps > config.chunk_size) {
    fail(ErrorKind::kInvalidFile, "{}: n_action_steps is {}, more than its chunk_size of {}", file.file(),
         config.action_steps, config.chunk_size);
  }
  name_robot_cameras(processors, config.cameras);
  if (std::ranges::all_of(config.cameras, &CameraFeature::is_unused))
    fail(ErrorKind::kInvalidFile, "{} has no camera that a robot's view would reach", file.file());
  return config;
}

}  // namespace triga
