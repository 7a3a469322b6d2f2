#pragma once

#include <optional>
#include <string>

#include "cli/answer.h"
#include "cli/arguments.h"

namespace triga::cli {

// Whether no input was named, and a person is there to type.
bool wants_chat(const Input& input, const CommonOptions& options);

// Talks on the terminal until the user leaves.
void chat(const AnswerSource& source, const std::optional<std::string>& system, const SamplingParams& params,
          const CommonOptions& options);

}  // namespace triga::cli
