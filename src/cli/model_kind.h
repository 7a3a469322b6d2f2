// A MODEL is a language model or a robot policy, and only its files tell which.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "cli/arguments.h"
#include "triga/policy.h"

namespace triga::cli {

struct LocatedModel {
  std::filesystem::path path;
  std::optional<PolicyOptions> policy;  // set if it is one; not yet checked, and with MODEL as it was given
};

// Pulls the model if need be, after every refusal that needs no files. Throws UsageError for a bad option,
// and for one that is for the other kind of model.
LocatedModel locate_model(const LLMOptions& options, const PolicyArguments& policy,
                          const CommonOptions& common);

// Throws if `path`, which is what `model` means, is a policy.
void refuse_policy(const std::string& model, const std::filesystem::path& path);

}  // namespace triga::cli
