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

  // With the path for their model, so that it is not looked for again.
  LLMOptions in(LLMOptions options) const {
    options.model = path.string();
    return options;
  }
};

// Pulls the model if need be, after every refusal that needs no files. Throws UsageError for a bad option,
// and for one that is for the other kind of model.
LocatedModel locate_model(const LLMOptions& options, const PolicyArguments& policy,
                          const CommonOptions& common);

// For a `model` that locate_model found to be no policy. It throws, and says what the model is.
[[noreturn]] void refuse_language_model(const std::string& model, const std::filesystem::path& path);

// Throws if `path`, which is what `model` means, is a policy.
void refuse_policy(const std::string& model, const std::filesystem::path& path);

}  // namespace triga::cli
