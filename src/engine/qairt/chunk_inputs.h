// The inputs that the host computes for a run of a bundle's graphs.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "base/tensor.h"
#include "engine/sequence_media.h"
#include "formats/qairt/bundle.h"
#include "graph/ops.h"

namespace triga::qairt {

// The tokens of one run. They take the graph's first rows, and the rest are padding.
struct Chunk {
  GraphSize size;
  size_t past = 0;  // the tokens before them
  std::span<const TokenId> tokens;
  SequenceMedia media;

  bool is_media(size_t row) const { return row < tokens.size() && media.piece.contains(past + row); }
};

// Nothing here allocates after construction.
class ChunkInputs {
 public:
  // The bundle outlives it, and so does its mapped table of embeddings, if it has one.
  ChunkInputs(const Bundle& bundle, const std::byte* embeddings);

  void start(const Chunk& chunk);
  // Does nothing for hidden states, keys and values.
  void write(const TensorSpec& input, std::byte* out) const;

 private:
  void write_token_ids(std::byte* out) const;
  void write_embeddings(const Encoding& encoding, std::byte* out) const;
  void write_mask(const Encoding& encoding, std::byte* out) const;
  void write_media_mask(const Encoding& encoding, std::byte* out) const;
  void write_deep_rows(const TensorSpec& input, std::byte* out) const;
  // Part 0 is its embedding, and part 1 + i what layer i adds.
  std::span<const float> media_row(size_t row, size_t part) const;

  const Bundle& bundle_;
  const std::byte* embeddings_;
  const op::RopeAngles angles_;
  Chunk chunk_;
  std::vector<float> cos_;  // [rows, pairs]
  std::vector<float> sin_;
};

}  // namespace triga::qairt
