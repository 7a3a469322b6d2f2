// What the conformance suite stands on: the devices to check, and a way to run a small graph on one.
#pragma once

#include <memory>
#include <random>
#include <span>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "devices/device.h"
#include "graph/builder.h"

namespace triga::test {

using Floats = std::vector<float>;

constexpr double kEpsilon = 0x1p-24;  // the most that one f32 operation can be off, relative to its result

// Every device that can run here, but the reference. A new device is added to these two functions.
std::vector<std::string> devices_under_test();
std::unique_ptr<Device> open_test_device(const std::string& name, size_t threads = 2);

// A Batch that owns its parts.
struct TestBatch {
  std::vector<TokenId> token_ids;
  std::vector<uint32_t> positions;
  std::vector<BatchSequence> sequences;
  std::vector<uint32_t> output_rows;

  // Appends tokens [cached, cached + rows) of a sequence, with ids of 0.
  TestBatch& add(size_t rows, size_t cached = 0, std::span<const uint32_t> blocks = {});
};

// A graph compiled on a device, with a KV cache that lasts from run to run.
class Rig {
 public:
  struct Options {
    KvFormat kv = {DType::kF32, 32};
    size_t kv_blocks = 0;
    size_t threads = 2;
    bool fuse = true;
  };

  // `device` may be "reference". Memory starts out full of NaN, so that reading what was not written shows.
  Rig(const std::string& device, const Graph& graph, const Options& options);
  Rig(const std::string& device, const Graph& graph) : Rig(device, graph, Options{}) {}

  // inputs: one for each Input node. Gives the graph's result.
  Floats run(const TestBatch& batch, std::vector<Floats> inputs);

 private:
  const Graph& graph_;
  KvFormat kv_format_;
  std::unique_ptr<Device> device_;
  std::unique_ptr<Program> program_;
  std::unique_ptr<Buffer> kv_;
};

// Each value is within its own bound of the expected one.
::testing::AssertionResult within(const Floats& actual, const Floats& expected,
                                  const std::vector<double>& bounds);

// Bounds that are each `roundings` of the matching magnitude.
std::vector<double> rounding_bounds(const Floats& magnitudes, double roundings);

}  // namespace triga::test
