#pragma once

#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "base/json.h"
#include "triga/prompt.h"

namespace triga {

struct Prompt::Content {
  struct Text {
    std::string text;
    bool add_bos;
  };
  using Ids = std::vector<TokenId>;
  using Chat = std::shared_ptr<const Json>;  // an OpenAI chat request

  std::variant<Text, Ids, Chat> form;
};

}  // namespace triga
