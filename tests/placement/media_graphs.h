// Both stages of small models with media, with random weights and the names of real ones' nodes.
#pragma once

#include "graph/graph.h"

namespace triga::test {

// It has every op of an encoder: the first layer's GELU is exact, and the others' are not.
struct SmallEncoder {
  DType dtype = DType::kF32;
  op::MergeRows merge{.count = 4};
  size_t layers = 2;

  Graph build() const;
};

// With memory, each of its two layers also attends to that, and positions come from a table. Without, it
// takes rows of media, and has RoPE on three axes.
struct MediaDecoder {
  static constexpr size_t kVocabulary = 96;
  static constexpr size_t kWidth = 64;  // of its hidden state, keys and values

  size_t memory_slots = 0;
  size_t positions = 64;
  size_t window = 0;

  Graph build() const;
};

// A policy's last stage. Its first layer attends to the given slots and to its own rows, and its second to
// the given slots alone.
struct SmallExpert {
  static constexpr size_t kWidth = MediaDecoder::kWidth;  // of its input, keys, values and result

  Graph build() const;
};

}  // namespace triga::test
