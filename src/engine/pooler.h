#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "formats/model_config.h"

namespace triga {

// Makes one embedding of a prompt's hidden states, which may come in chunks.
class Pooler {
 public:
  Pooler(Pooling pooling, size_t prompt_tokens, size_t width);

  // The tokens before this one do not count, so the prefix cache may supply them.
  size_t first_token() const { return first_token_; }

  // rows: [tokens, width], for the next tokens from first_token() on.
  void add(std::span<const float> rows);
  // Of length 1, unless it is all zeros.
  std::vector<float> embedding() const;

 private:
  size_t first_token_;
  size_t rows_wanted_;
  std::vector<double> sums_;
};

}  // namespace triga
