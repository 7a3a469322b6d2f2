// What every device offers: it says what it is and what it can run, holds weights and KV blocks, and compiles
// segments.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "devices/arithmetic.h"
#include "devices/draw.h"
#include "devices/kv_store.h"
#include "devices/power_mode.h"
#include "devices/run_observer.h"
#include "devices/state_store.h"
#include "graph/batch.h"
#include "graph/graph.h"

namespace triga {

struct DeviceInfo {
  std::string id;    // as in `ran_on`, such as "CPU" or "HTP0"
  std::string kind;  // "cpu", "gpu", "npu" or "reference"
  std::string description;
  bool batch_invariant = false;  // a sequence's results do not depend on how it was batched
  std::string isa;               // of our own kernels, such as "avx2"
  size_t threads = 1;

  bool software = false;  // a GPU driver that computes on the CPU, such as lavapipe
  // The versions of what computes. What was learned of a device is void once one of them changes.
  std::string driver;
  std::string library;
  std::optional<PowerMode> power_mode;  // in effect; empty for a device that has none

  bool invariant_on_request = false;  // it is batch-invariant with CompileOptions::batch_invariant
  size_t best_step_tokens = 0;        // if it needs steps this long to reach its speed in prefill

  bool is_accelerator() const { return kind == "gpu" || kind == "npu"; }
  bool operator==(const DeviceInfo&) const = default;
};

// The most that a device can do in a second. A multiply-add is two operations.
struct DeviceLimits {
  double bandwidth = 0;  // bytes read from memory
  double int8_peak = 0;
  double bf16_peak = 0;
  double f32_peak = 0;
  size_t cache_bytes = 0;  // what fits in this much can pass the bandwidth; 0 if unknown
};

// All that a step writes. It is apart from the program so that engines can share one model.
struct StepMemory {
  std::span<std::byte> workspace;  // host memory, page-aligned; at least workspace_bytes(tokens)
  std::span<KvStore* const> kv;    // by PagedAttention::part: a store of the program's device that has it
  // By node: host memory [rows, width] for each value that enters the segment or escapes it.
  std::span<float* const> boundary;
  RunObserver* observer = nullptr;  // if set, the program reports each step to it
  // Only for a program that draws_tokens(): none, or one for each row of the graph's result. A row whose
  // token is drawn is not written to the boundary.
  std::span<Draw> draws;
  std::span<StateStore* const> state;  // by StatePart::part, as `kv` is
};

// A compiled segment. Its graph and its device outlive it.
class Program {
 public:
  virtual ~Program() = default;

  // A device with memory of its own keeps its scratch there, and needs none.
  virtual size_t workspace_bytes(size_t /*tokens*/) const { return 0; }

  // Whether it needs the value that enters from this node. A device may work out RoPE's angles for itself.
  virtual bool reads(Value /*input*/) const { return true; }

  // Whether it makes the graph's result, and can draw tokens from it.
  virtual bool draws_tokens() const { return false; }

  // Called before each run; of `memory`, only the stores are set. Support can depend on the exact shape,
  // so a device may still refuse a node here.
  virtual std::optional<Value> refused_node(const Batch& /*batch*/, const StepMemory& /*memory*/) {
    return std::nullopt;
  }

  // One at a time on a device. A node may have no rows. A failure of the device throws kDevice.
  virtual void run(const Batch& batch, const StepMemory& memory) = 0;
};

struct CompileOptions {
  bool fuse = true;  // false runs each of the device's own operations apart, to find a faulty one
  bool batch_invariant = false;
  // A device with memory of its own takes enough for such a step at once, and runs a larger one in parts.
  size_t step_tokens = 512;
  size_t step_outputs = 48;
  bool exact_activations = false;  // the CPU then rounds none to bf16, though that would be twice as quick
};

// How a node is to be run.
struct NodeUse {
  size_t rows = 1;
  KvFormat kv_format;
};

class Device {
 public:
  virtual ~Device() = default;

  virtual const DeviceInfo& info() const = 0;
  virtual bool supports(const Graph& graph, Value node, const NodeUse& use) const = 0;
  // How coarsely it may compute the node and still be working as designed.
  virtual Arithmetic arithmetic(const Node& node, const NodeUse& use) const = 0;
  // If weights of this format suit it badly: why, and which format would suit it.
  virtual std::optional<std::string> advice(DType /*weights*/) const { return std::nullopt; }

  virtual size_t free_memory() const = 0;
  // What this object holds of the device's own memory now. Empty if it has none, or cannot tell.
  virtual std::optional<size_t> used_memory() const { return std::nullopt; }
  // What a program of the whole graph would take beside its weights. Empty if it cannot tell.
  virtual std::optional<size_t> scratch_bytes(const Graph& /*graph*/,
                                              const CompileOptions& /*options*/) const {
    return std::nullopt;
  }
  // In the form in which it holds them.
  virtual size_t weight_bytes(const Weight& weight) const { return weight.bytes(); }
  virtual size_t kv_block_bytes(const op::PagedAttention& part, KvFormat format) const {
    return byte_size(format.dtype, format.block_tokens * 2 * part.kv_heads * part.head_dim);
  }

  // The device outlives it. Throws kOutOfMemory.
  virtual std::unique_ptr<KvStore> make_kv_store(std::span<const op::PagedAttention> parts, KvFormat format,
                                                 size_t blocks) = 0;

  // As make_kv_store. A slot takes part.floats floats of each part. Null from a device that supports no node
  // with state.
  virtual std::unique_ptr<StateStore> make_state_store(std::span<const StatePart> /*parts*/,
                                                       size_t /*slots*/) {
    return nullptr;
  }

  // Keeps the device busy for about a second. Empty for one that cannot tell.
  virtual std::optional<DeviceLimits> measure_limits() { return std::nullopt; }

  // The device supports every node of `segment`. Its programs that are alive together share one copy of each
  // Weight::key(), whatever their graphs. Throws kOutOfMemory.
  virtual std::unique_ptr<Program> compile(const Graph& graph, Segment segment,
                                           const CompileOptions& options) = 0;
};

}  // namespace triga
