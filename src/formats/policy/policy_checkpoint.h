// A robot policy's network, from a folder that LeRobot saved.
#pragma once

#include <filesystem>
#include <string>

#include "formats/checkpoint.h"
#include "formats/policy/policy_config.h"

namespace triga {

// Whether LeRobot saved it, whatever the type of policy. Never throws.
bool is_policy_folder(const std::filesystem::path& path);

// Throws if it is a training run's checkpoint, which has the policy in a subfolder, and names that.
void refuse_training_checkpoint(const std::filesystem::path& path);

// Other models whose small files a policy needs, each by its hub name or as a path. Neither needs weights.
struct PolicyNeeds {
  std::string backbone;   // for its config.json; empty if the policy's own says all
  std::string tokenizer;  // the policy's own subfolder, if it has one
};

PolicyNeeds read_policy_needs(const std::filesystem::path& folder);

// Each part is what a WeightSource reads. Its config has hidden_size, which for vision is the backbone's, and
// the fields of norms and the activation. Its tensors have these names:
struct PolicyCheckpoint {
  PolicyConfig config;
  // Those that siglip() reads, and "projection".
  Checkpoint vision;
  // "embed_tokens", and "layers.N" with transformers' names.
  Checkpoint backbone;
  // "layers.N", "norm", "state_proj", "action_in_proj", "action_time_mlp_in", "action_time_mlp_out" and
  // "action_out_proj".
  Checkpoint expert;
};

// `backbone` is the folder for PolicyNeeds::backbone. Maps the weights, and reads none.
PolicyCheckpoint open_policy(const std::filesystem::path& folder, const std::filesystem::path& backbone);

}  // namespace triga
