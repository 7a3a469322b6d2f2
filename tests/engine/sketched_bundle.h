// A QAIRT bundle of any size that has no files, for an Npu that stands in for Qualcomm's.
#pragma once

#include "formats/qairt/bundle.h"

namespace triga::test {

struct BundleSketch {
  std::vector<qairt::GraphSize> sizes = {{1, 24}, {1, 48}, {8, 24}, {8, 48}};
  std::vector<size_t> layers = {1, 2, 0};  // in each shard
  size_t heads = 2;
  size_t head_dim = 4;
  size_t hidden = 4;
  size_t vocabulary = 50;
  qairt::Encoding cached = {qairt::Element::kUint8, qairt::Quantization{1, 128}};
  qairt::Encoding fresh = cached;  // of the keys and values that a graph gives
  size_t deep_rows = 0;            // if set, it takes embeddings, and this many deep rows for one layer
};

// Activations are whole numbers in 16 bits, with a zero point that differs from a shard's output to the next
// one's input.
qairt::Bundle sketch_bundle(const BundleSketch& sketch);

}  // namespace triga::test
