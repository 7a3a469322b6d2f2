// What a model takes, told from its headers, so that it need not be loaded.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/model_catalog.h"
#include "triga/options.h"

namespace triga::server {

// The server's options as they apply to one model. With a main model, those that name a file are its alone.
LLMOptions options_for(const ModelSource& source, LLMOptions options);

// Any threads may use it.
class ModelInputs {
 public:
  explicit ModelInputs(LLMOptions options) : options_(std::move(options)) {}

  // Of "text", "image" and "audio"; a speech model takes no text. Empty if the model cannot be read.
  std::vector<std::string_view> of(const ModelSource& source) const;

 private:
  struct Known {
    ModelSource source;
    std::vector<std::string_view> inputs;
  };

  const LLMOptions options_;
  mutable std::mutex mutex_;
  mutable std::map<std::string, Known> known_;  // by name
};

}  // namespace triga::server
