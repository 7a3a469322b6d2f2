#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/answer.h"
#include "cli/arguments.h"

namespace triga::cli {

// Whether no input was named, and a person is there to type.
bool wants_chat(const Input& input, const CommonOptions& options);

// Talks on the terminal until the user leaves. `attached` goes with the first message.
void chat(const AnswerSource& source, const std::optional<std::string>& system, std::vector<Media> attached,
          const SamplingParams& params, const CommonOptions& options);

}  // namespace triga::cli
