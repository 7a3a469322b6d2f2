// What a policy's saved preprocessor and postprocessor do.
#pragma once

#include <array>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace triga {

constexpr std::string_view kPreprocessorFile = "policy_preprocessor.json";
constexpr std::string_view kPostprocessorFile = "policy_postprocessor.json";
constexpr std::string_view kStateFeature = "observation.state";
constexpr std::string_view kActionFeature = "action";

struct NormalizationMode {
  std::string_view name;
  // A mean and a deviation, or the two ends that become -1 and 1.
  std::array<std::string_view, 2> statistics;
  bool is_range = false;
};

struct FeatureNormalizer {
  std::string_view feature;
  std::string processor;                    // the file that has the step, for errors
  const NormalizationMode* mode = nullptr;  // null leaves the values as they are
  float epsilon = 0;
  std::filesystem::path statistics;  // empty if the step names none for this feature
};

struct RelativeActions {
  // In lower case. A joint stays absolute if its name holds any of `excluded`.
  std::vector<std::string> joints;
  std::vector<std::string> excluded;
};

struct PolicyProcessors {
  std::map<std::string, std::string, std::less<>> robot_keys;  // under the keys that they are renamed to
  std::string tokenizer;                                       // as in PolicyNeeds
  size_t max_task_tokens = 0;
  FeatureNormalizer state;
  FeatureNormalizer action;
  std::optional<RelativeActions> relative;
};

// Throws for a step, or an order of steps, that we do not carry out. Opens no statistics.
PolicyProcessors read_policy_processors(const std::filesystem::path& folder);

// Such as "VISUAL".
bool is_feature_type(std::string_view name);

// A model that the policy in `folder` names, as PolicyNeeds has it. A subfolder gets its absolute path.
std::string locate_needed_model(const std::filesystem::path& folder, std::string_view name);

}  // namespace triga
