// What every device offers: it says what it is and what it can run, owns memory, and compiles segments.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "graph/batch.h"
#include "graph/graph.h"

namespace triga {

struct DeviceInfo {
  std::string id;    // as in `ran_on`, such as "CPU"
  std::string kind;  // "cpu", "gpu", "npu" or "reference"
  std::string description;
  bool batch_invariant = false;  // a sequence's results do not depend on how it was batched
  std::string isa;               // of its kernels, such as "avx2"
  size_t threads = 1;
};

// The most that a device can do in a second. A multiply-add is two operations.
struct DeviceLimits {
  double bandwidth = 0;  // bytes read from memory
  double int8_peak = 0;
  double bf16_peak = 0;
  double f32_peak = 0;
  size_t cache_bytes = 0;  // what fits in this much can pass the bandwidth; 0 if unknown
};

// Memory of one device. The address means something only to that device.
class Buffer {
 public:
  virtual ~Buffer() = default;
  virtual std::span<std::byte> bytes() const = 0;
};

// How a block is laid out within is the device's business.
struct KvFormat {
  DType dtype = DType::kF16;  // F16 or F32
  size_t block_tokens = 0;
};

// Follows a run, on the thread that called it. Every batch has the same steps, in the same order.
class RunObserver {
 public:
  virtual ~RunObserver() = default;

  virtual void batch_started(const Batch& batch, KvFormat kv_format) = 0;
  // The results of `nodes` are complete. They are several if the device fused them.
  virtual void step_finished(const DeviceInfo& device, Segment nodes) = 0;
};

// All that a step writes. It is apart from the program so that engines can share one model.
struct StepMemory {
  const Buffer& workspace;  // at least workspace_bytes(tokens)
  const Buffer& kv_blocks;  // kv_block_bytes(kv_format) for each block
  KvFormat kv_format;
  // By node: host memory [rows, width] for each value that enters the segment or escapes it.
  std::span<float* const> boundary;
  RunObserver* observer = nullptr;  // if set, the program reports each step to it
};

// A compiled segment. Its graph and its device outlive it.
class Program {
 public:
  virtual ~Program() = default;

  virtual size_t workspace_bytes(size_t tokens) const = 0;
  // One block, for all the attention nodes of the segment.
  virtual size_t kv_block_bytes(KvFormat format) const = 0;

  // One at a time on a device.
  virtual void run(const Batch& batch, const StepMemory& memory) = 0;
};

struct CompileOptions {
  bool fuse = true;  // false runs each node apart, to find a faulty one
};

class Device {
 public:
  virtual ~Device() = default;

  virtual const DeviceInfo& info() const = 0;
  virtual bool supports(const Node& node) const = 0;

  virtual size_t free_memory() const = 0;
  // `purpose` names the memory in the error.
  virtual std::unique_ptr<Buffer> allocate(size_t bytes, std::string_view purpose) = 0;

  // Keeps the device busy for about a second. Empty for one that is not meant to be fast.
  virtual std::optional<DeviceLimits> measure_limits() { return std::nullopt; }

  // The device supports every node of `segment`.
  virtual std::unique_ptr<Program> compile(const Graph& graph, Segment segment,
                                           const CompileOptions& options) = 0;
};

}  // namespace triga
