#include "formats/policy/policy_processors.h"

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "base/spelling.h"
#include "formats/folder_files.h"
#include "formats/json_section.h"
#include "formats/limits.h"

namespace triga {
namespace {

namespace fs = std::filesystem;

constexpr auto kNormalizationModes = std::to_array<NormalizationMode>({
    {"MEAN_STD", {"mean", "std"}, false},
    {"MIN_MAX", {"min", "max"}, true},
    {"QUANTILES", {"q01", "q99"}, true},
    {"QUANTILE10", {"q10", "q90"}, true},
});

// They add an axis, or move tensors.
constexpr auto kNeutralSteps = std::to_array<std::string_view>(
    {"to_batch_processor", "to_batch_processor_action", "to_batch_processor_observation",
     "to_batch_processor_complementary_data", "device_processor"});

constexpr std::string_view kRenameStep = "rename_observations_processor";
constexpr std::string_view kNewLineStep = "smolvla_new_line_processor";
constexpr std::string_view kTokenizerStep = "tokenizer_processor";
constexpr std::string_view kRelativeStep = "relative_actions_processor";
constexpr std::string_view kNormalizerStep = "normalizer_processor";
constexpr std::string_view kUnnormalizerStep = "unnormalizer_processor";
constexpr std::string_view kAbsoluteStep = "absolute_actions_processor";

// The same steps, as pi0 and LeRobot 0.5 name them.
std::string_view usual_step_name(std::string_view name) {
  if (name == "pi0_new_line_processor") return kNewLineStep;
  return name == "delta_actions_processor" ? kRelativeStep : name;
}

// One processor's steps, less the neutral ones. Each is known, and comes once.
class ProcessorSteps {
 public:
  ProcessorSteps(const fs::path& path, std::initializer_list<std::string_view> known) : file_(path.string()) {
    for (const JsonSection& step : JsonSection::open(path).sections("steps")) {
      const std::string_view stated =
          step.string("registry_name").value_or(step.string("class").value_or(""));
      const std::string_view name = usual_step_name(stated);
      if (std::ranges::count(kNeutralSteps, name) != 0) continue;
      if (std::ranges::count(known, name) == 0) {
        fail(ErrorKind::kUnsupported,
             "{} has the step {}, which Triga does not carry out. Remove it, and do its work in the robot's "
             "program.",
             file_, quote(stated));
      }
      if (find(name) != nullptr) fail(ErrorKind::kUnsupported, "{} has the step {} twice", file_, stated);
      steps_.push_back({name, step});
    }
  }

  const JsonSection* find(std::string_view name) const {
    const auto found = std::ranges::find(steps_, name, &Step::name);
    return found == steps_.end() ? nullptr : &found->entry;
  }

  const JsonSection& require(std::string_view name, std::string_view job) const {
    const JsonSection* step = find(name);
    if (step == nullptr)
      fail(ErrorKind::kUnsupported, "{} has no step that {}, such as {}", file_, job, name);
    return *step;
  }

  void check_order(std::string_view earlier, std::string_view later) const {
    if (find(earlier) != nullptr && find(later) != nullptr && find(earlier) > find(later))
      fail(ErrorKind::kUnsupported, "{} has {} after {}, and Triga runs it before", file_, earlier, later);
  }

  bool enables(std::string_view name) const {
    const JsonSection* step = find(name);
    return step != nullptr && step->section("config").boolean("enabled").value_or(false);
  }

 private:
  struct Step {
    std::string_view name;
    JsonSection entry;
  };

  std::string file_;
  std::vector<Step> steps_;
};

fs::path find_processor(const fs::path& folder, std::string_view name) {
  if (is_present(folder / name)) return folder / name;
  fail(ErrorKind::kNotFound,
       "{0} has no {1}, which says how the robot's values are normalised. Download or pull it again. If an "
       "early LeRobot saved it, convert it: python -m lerobot.processor.migrate_policy_normalization "
       "--pretrained-path {0}",
       folder.string(), name);
}

const NormalizationMode* read_normalization_mode(const JsonSection& settings, std::string_view type) {
  if (!settings.has("norm_map"))
    fail(ErrorKind::kInvalidFile, "{} has no {}", settings.file(), settings.path_of("norm_map"));
  const JsonSection modes = settings.section("norm_map");
  for (const std::string_view key : modes.keys()) {
    if (!is_feature_type(key))
      fail(ErrorKind::kInvalidFile, "{}: norm_map has {}, which is no type of feature", modes.file(),
           quote(key));
  }
  if (modes.is_null(type)) fail(ErrorKind::kInvalidFile, "{}: {} is null", modes.file(), modes.path_of(type));
  const std::string_view name = modes.string(type).value_or("IDENTITY");
  if (name == "IDENTITY") return nullptr;
  const auto mode = std::ranges::find(kNormalizationModes, name, &NormalizationMode::name);
  if (mode == kNormalizationModes.end()) {
    fail(ErrorKind::kUnsupported,
         "{}: {} is {}. Triga normalises by IDENTITY, MEAN_STD, MIN_MAX, QUANTILES or QUANTILE10.",
         modes.file(), modes.path_of(type), quote(name));
  }
  return &*mode;
}

FeatureNormalizer read_normalizer(const fs::path& folder, const JsonSection& step, std::string_view feature,
                                  std::string_view type) {
  const JsonSection settings = step.section("config");
  FeatureNormalizer normalizer{
      .feature = feature,
      .processor = step.file(),
      .mode = read_normalization_mode(settings, type),
      .epsilon = static_cast<float>(settings.number("eps", kEpsilonRange).value_or(1e-8)),
  };
  if (const auto name = step.string("state_file")) {
    check_stays_inside(step.file(), *name);
    normalizer.statistics = folder / *name;
  }
  return normalizer;
}

FeatureNormalizer read_state_normalizer(const fs::path& folder, const JsonSection& step) {
  const JsonSection settings = step.section("config");
  if (const NormalizationMode* mode = read_normalization_mode(settings, "VISUAL")) {
    fail(ErrorKind::kUnsupported,
         "{} normalises VISUAL features by {}. Triga takes views only with IDENTITY.", step.file(),
         mode->name);
  }
  const JsonSection features = settings.section("features");
  const auto type = features.section(kStateFeature).string("type");
  if (type && type != "STATE") {
    fail(ErrorKind::kUnsupported, "{} gives {} the type {}, not STATE", step.file(), kStateFeature,
         quote(*type));
  }
  FeatureNormalizer normalizer = read_normalizer(folder, step, kStateFeature, "STATE");
  // LeRobot would pass the state through. Base models are saved so, and are meant to be given statistics.
  if (!type) normalizer.statistics.clear();
  const auto chosen = settings.strings("normalize_observation_keys");
  if (chosen && std::ranges::count(*chosen, kStateFeature) == 0) normalizer.mode = nullptr;
  return normalizer;
}

std::string read_tokenizer_name(const fs::path& folder, const JsonSection& step) {
  constexpr std::string_view kKey = "tokenizer_name";
  if (const auto own = step.section("artifacts").string(kKey)) {
    check_stays_inside(step.file(), *own);
    if (!is_present(folder / *own)) {
      fail(ErrorKind::kNotFound,
           "the tokenizer's folder {} is missing; {} names it. Download the whole policy.", quote(*own),
           step.file());
    }
    return fs::absolute(folder / *own).string();
  }
  const JsonSection settings = step.section("config");
  const std::string_view name = settings.string(kKey).value_or("");
  if (name.empty()) fail(ErrorKind::kInvalidFile, "{} has no {}", step.file(), settings.path_of(kKey));
  return locate_needed_model(folder, name);
}

RelativeActions read_relative_actions(const JsonSection& settings) {
  const auto lowered = [&](std::string_view key) {
    std::vector<std::string> names;
    for (const std::string_view name : settings.strings(key).value_or(std::vector<std::string_view>()))
      names.push_back(to_lower(name));
    return names;
  };
  RelativeActions relative{.joints = lowered("action_names"), .excluded = lowered("exclude_joints")};
  std::erase(relative.excluded, "");
  return relative;
}

}  // namespace

bool is_feature_type(std::string_view name) {
  constexpr auto kTypes =
      std::to_array<std::string_view>({"STATE", "VISUAL", "ENV", "ACTION", "REWARD", "LANGUAGE"});
  return std::ranges::count(kTypes, name) != 0;
}

std::string locate_needed_model(const fs::path& folder, std::string_view name) {
  std::error_code ignored;
  if (fs::is_directory(folder / name, ignored)) return fs::absolute(folder / name).string();
  // LeRobot takes "owner/name@revision", and the store keeps only main.
  const size_t at = name.find('@');
  if (at == 0 || at == std::string_view::npos || fs::path(name).has_root_path() || is_present(name))
    return std::string(name);
  log_warning("the policy names {}; Triga takes its small files from main, not from that revision",
              quote(name));
  return std::string(name.substr(0, at));
}

PolicyProcessors read_policy_processors(const fs::path& folder) {
  const ProcessorSteps before(find_processor(folder, kPreprocessorFile),
                              {kRenameStep, kNewLineStep, kTokenizerStep, kRelativeStep, kNormalizerStep});
  const ProcessorSteps after(find_processor(folder, kPostprocessorFile), {kUnnormalizerStep, kAbsoluteStep});
  before.check_order(kRenameStep, kNormalizerStep);
  before.check_order(kNewLineStep, kTokenizerStep);
  before.check_order(kRelativeStep, kNormalizerStep);
  after.check_order(kUnnormalizerStep, kAbsoluteStep);

  const JsonSection& tokenizer = before.require(kTokenizerStep, "tokenizes the task");
  before.require(kNewLineStep, "ends the task with a newline");
  PolicyProcessors processors{
      .tokenizer = read_tokenizer_name(folder, tokenizer),
      .max_task_tokens = tokenizer.section("config").size("max_length", kMaxTaskTokens).value_or(512),
      .state = read_state_normalizer(folder, before.require(kNormalizerStep, "normalises the state")),
      .action = read_normalizer(folder, after.require(kUnnormalizerStep, "unnormalises the actions"),
                                kActionFeature, "ACTION"),
  };
  if (const JsonSection* step = before.find(kRenameStep)) {
    for (const auto& [from, to] : step->section("config").section("rename_map").string_members())
      processors.robot_keys.emplace(to, from);
  }
  if (before.enables(kRelativeStep) != after.enables(kAbsoluteStep)) {
    fail(ErrorKind::kUnsupported, "{} enables only one of {} and {}. Relative actions need both.",
         folder.string(), kRelativeStep, kAbsoluteStep);
  }
  if (before.enables(kRelativeStep))
    processors.relative = read_relative_actions(before.find(kRelativeStep)->section("config"));
  return processors;
}

}  // namespace triga
