#pragma once

#include "graph/graph.h"

namespace triga::test {

struct SmallGraph {
  DType dtype = DType::kF32;
  size_t hidden = 64;  // a multiple of the format's block
  size_t layers = 3;
  float outlier = 0;  // added to one channel of the residual stream, by the second layer's down_proj
  unsigned seed = 1;

  // A decoder with random weights, and the names of a real one's nodes. Heads are 32 wide.
  Graph build() const;
};

}  // namespace triga::test
