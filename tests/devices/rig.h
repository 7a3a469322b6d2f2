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

// The CPU with each table of kernels that can run here; or, if TRIGA_TEST_DEVICE is the id of a plug-in's
// device, that one alone, named "plugged".
std::vector<std::string> devices_under_test();
std::unique_ptr<Device> open_test_device(const std::string& name, size_t threads = 2);

// Whether the device supports every node. If not, the test counts as skipped, with the node's name, and can
// go on to its other cases. For one of our own devices that is a failure.
bool takes(const std::string& device, const Graph& graph, const NodeUse& use);

// Whether Rig::Options::batch_invariant makes it so.
bool promises_invariance(const std::string& device);
// As against a vendor's kernels behind a bridge.
bool runs_our_kernels(const std::string& device);

// What the device declares for the graph's last node.
Arithmetic declared(const std::string& device, const Graph& graph, const NodeUse& use = {});

// The most that rounding to it moves a value: relative to the value, or for 8 bits to the largest of its
// group.
double unit(Precision precision);

// A Batch that owns its parts.
struct TestBatch {
  std::vector<TokenId> token_ids;
  std::vector<uint32_t> positions;
  std::vector<BatchSequence> sequences;
  std::vector<uint32_t> output_rows;
  std::vector<uint32_t> axis_positions;

  // Appends tokens [cached, cached + rows) of a sequence, with ids of 0.
  TestBatch& add(size_t rows, size_t cached = 0, std::span<const uint32_t> blocks = {});
  // For the last sequence. Unless told otherwise, each one keeps its state in the slot of its own number.
  TestBatch& with_state(uint32_t from, uint32_t to);

  Batch view() const { return {token_ids, positions, sequences, output_rows, axis_positions}; }
};

// A graph compiled on a device, with a KV cache and recurrent state that last from run to run.
class Rig {
 public:
  struct Options {
    KvFormat kv = {DType::kF32, 32};
    size_t kv_blocks = 0;
    size_t threads = 2;
    bool fuse = true;
    size_t leg_nodes = SIZE_MAX;  // the graph is compiled in segments of at most this many
    bool batch_invariant = false;
    size_t step_tokens = 400;
    size_t step_outputs = 48;
    size_t state_slots = 8;
    bool exact_activations = false;
  };

  // `device` may be "reference". Memory starts out not finite, so that reading what was not written shows.
  // RoPE's angles, which a device may work out inside RoPE alone, come from the reference if it refuses them.
  Rig(const std::string& device, const Graph& graph, const Options& options);
  Rig(const std::string& device, const Graph& graph) : Rig(device, graph, Options{}) {}

  // inputs: one for each Input node. Gives the graph's result.
  // draws: only if draws_tokens(); one for each row of the result. A row whose token is drawn is left as NaN.
  Floats run(const TestBatch& batch, std::vector<Floats> inputs, std::span<Draw> draws = {});

  bool draws_tokens() const { return legs_.back().program->draws_tokens(); }
  Device& device() const { return *device_; }
  KvStore& kv() const { return *kv_; }
  StateStore& state() const { return *state_; }

 private:
  struct Leg {
    std::unique_ptr<Device> host;  // the reference, if it runs this leg
    Segment segment;
    std::unique_ptr<Program> program;
  };

  const Graph& graph_;
  std::unique_ptr<Device> device_;
  std::vector<Leg> legs_;
  std::unique_ptr<KvStore> kv_;
  std::unique_ptr<StateStore> state_;
};

// Each value is within its own bound of the expected one.
::testing::AssertionResult within(const Floats& actual, const Floats& expected,
                                  const std::vector<double>& bounds);

// Each row's error has at most `share` of the expected row's norm.
::testing::AssertionResult rows_within(const Floats& actual, const Floats& expected, size_t width,
                                       double share);

// Bounds that are each `roundings` of the matching magnitude.
std::vector<double> rounding_bounds(const Floats& magnitudes, double roundings);

}  // namespace triga::test
