// Stands in for the NPU, with a model in whole numbers. Its logits are a checksum of all that a token should
// see, so a key, a column of the mask or a position that is out of place changes them.
#pragma once

#include "devices/qairt/npu.h"
#include "engine/sketched_bundle.h"

namespace triga::test {

struct CountedToken {
  int id = 0;
  int position = 0;
};

// The model as it is defined, with no cache: the logits that follow the last token.
std::vector<float> counted_logits(const BundleSketch& sketch, std::span<const CountedToken> tokens);

class CountingNpu final : public qairt::Npu {
 public:
  struct Run {
    size_t shard;
    qairt::GraphSize size;

    bool operator==(const Run&) const = default;
  };

  explicit CountingNpu(const BundleSketch& sketch) : sketch_(sketch), bundle_(sketch_bundle(sketch)) {}

  const DeviceInfo& info() const override { return info_; }
  std::unique_ptr<qairt::BoundGraph> bind(size_t binary, size_t graph, std::span<std::byte* const> inputs,
                                          std::span<std::byte* const> outputs) override;

  std::vector<Run> runs;
  size_t stale_entries = 0;       // masked keys and values that were not zero
  size_t failing_run = SIZE_MAX;  // the one with this index throws

 private:
  class Graph;

  BundleSketch sketch_;
  qairt::Bundle bundle_;
  DeviceInfo info_{.id = "COUNTING", .kind = "npu"};
};

}  // namespace triga::test
