#pragma once

#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "base/json.h"
#include "triga/prompt.h"

namespace triga {

struct PlainText {
  std::string text;
  bool add_bos = true;
};

using ChatRequest = std::shared_ptr<const Json>;  // as OpenAI defines it

// What a Prompt holds.
using PromptForm = std::variant<PlainText, std::vector<TokenId>, ChatRequest>;

struct Prompt::Content {
  PromptForm form;
};

// Throws if the prompt has been moved from.
const PromptForm& form_of(const Prompt& prompt);

// As parse_json, for JSON that a caller gave as a string: its faults are kInvalidArgument.
Json parse_argument(std::string_view text, std::string_view name);

}  // namespace triga
