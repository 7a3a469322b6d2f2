// Fills the rows of the graphs that policy families share.
#pragma once

#include <cstddef>
#include <span>

#include "models/policies/policy_network.h"

namespace triga {

// Appends rows to those of prefix_graph(), whose backbone is `hidden` wide.
class PrefixWriter {
 public:
  PrefixWriter(const StageRows& rows, size_t hidden) : rows_(rows), hidden_(hidden) {}

  size_t size() const { return size_; }

  // Their embeddings, times `factor`.
  void add_tokens(std::span<const TokenId> tokens, float factor);
  // values: [rows, hidden]
  void add_rows(std::span<const float> values, float factor);
  // Gives its values, for the caller to write.
  std::span<float> add_row() { return append(0, 0); }

 private:
  std::span<float> append(TokenId token, float token_factor);

  const StageRows& rows_;
  size_t hidden_;
  size_t size_ = 0;
};

// Writes the token ids, the positions and the first input of an expert whose actions follow `leading` other
// rows. Gives how many rows it has.
size_t write_noisy_actions(const PolicyConfig& config, const ExpertParts& parts, size_t leading,
                           const StageRows& rows);

}  // namespace triga
