#pragma once

#include <filesystem>

#include "hub/store.h"
#include "triga/policy.h"

namespace triga {

// Absolute paths of folders.
struct PolicyFiles {
  std::filesystem::path policy;
  std::filesystem::path backbone;  // empty if it needs none
  std::filesystem::path tokenizer;
  bool needs_statistics = true;  // false only if no one is to be given the actions
};

// Pulls what is not here yet. Throws if the model is no policy.
PolicyFiles resolve_policy(const PolicyOptions& options, const hub::PullOptions& pull = {});

// With its defaults filled in. Throws for any mistake that can be seen without the files.
PolicyOptions checked(PolicyOptions options);

}  // namespace triga
