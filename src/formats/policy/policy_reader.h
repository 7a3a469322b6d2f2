// What differs between families of policies in how their files are read. Each has a file here, and a row in
// policy_checkpoint.cpp.
#pragma once

#include <filesystem>
#include <span>
#include <string_view>

#include "formats/family.h"
#include "formats/json_section.h"
#include "formats/policy/policy_checkpoint.h"
#include "formats/policy/policy_processors.h"

namespace triga {

// Takes the place of "embed_tokens" where a file ties the two and holds only this.
constexpr std::string_view kTiedHead = "head.";

struct PolicyReader {
  std::string_view type;
  // The keys of config.json that are this family's own. One that ends in '_' stands for all that start so.
  std::span<const std::string_view> keys;
  std::string_view flow_steps_key;
  bool pads_absent_features = false;  // a state or an action that config.json leaves out has its padded size
  // Of the backbone and the expert, as in ModelConfig.
  std::string_view activation;
  float norm_offset = 0;

  // From the names in the file, less any "model." before them, to those in PolicyCheckpoint's parts.
  std::span<const Renaming> vision;
  std::span<const Renaming> backbone;
  std::span<const Renaming> expert;
  std::span<const std::string_view> unused;

  // PolicyNeeds::backbone, as the config states it; null if the family needs none.
  std::string_view (*backbone_name)(const JsonSection& file) = nullptr;
  // Completes the config of a policy that has its tensors, and all that read_policy_settings() gives.
  void (*read_network)(const JsonSection& file, const std::filesystem::path& backbone,
                       PolicyCheckpoint& policy) = nullptr;
};

const PolicyReader& smolvla_reader();
const PolicyReader& pi0_reader();

// The features and the settings that all families share.
PolicyConfig read_policy_settings(const JsonSection& file, const PolicyReader& reader,
                                  const PolicyProcessors& processors);

size_t read_empty_cameras(const JsonSection& file);

// The side of the square that `key` resizes views to.
size_t read_view_side(const JsonSection& file, std::string_view key, size_t usual);

// Throws if the switch `key`, which we run only as `usual`, is set otherwise.
void expect_switch(const JsonSection& section, std::string_view key, bool usual);

}  // namespace triga
