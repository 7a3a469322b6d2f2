// A compiled program is a list of steps. Each runs one node, or a few fused ones, across the threads.
#pragma once

#include <memory>

#include "devices/cpu/kernel_table.h"
#include "devices/cpu/packed_weights.h"
#include "devices/host_device.h"
#include "platform/thread_pool.h"

namespace triga::cpu {

// What steps are made from. All of it outlives them.
struct StepSource {
  const Graph& graph;
  const PackedWeights& weights;
  const KernelTable& kernels;
  ThreadPool& pool;
};

struct StepContext {
  const Batch& batch;
  const HostValues& values;
  std::byte* scratch;  // 64-byte aligned; nothing in it lasts from one step to the next
};

// Less work than this, in values, is done sooner than it is handed to another thread.
constexpr size_t kValuesPerTask = 8192;

class Step {
 public:
  virtual ~Step() = default;

  virtual size_t scratch_bytes(size_t /*tokens*/) const { return 0; }
  virtual void run(const StepContext& context) const = 0;
};

// `nodes` is a step that fuse() gave, and starts with a linear.
std::unique_ptr<Step> make_linear_step(const StepSource& source, Segment nodes);
std::unique_ptr<Step> make_attention_step(const StepSource& source, Value node);
// For every other op.
std::unique_ptr<Step> make_row_step(const StepSource& source, Value node);

}  // namespace triga::cpu
