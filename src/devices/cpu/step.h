// A compiled program is a list of steps. Each runs one node, or a few fused ones, across the threads.
#pragma once

#include <algorithm>
#include <array>
#include <memory>

#include "base/arithmetic.h"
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

// Calls body(item, thread) for each of `count` items, each of which is about `values` values of light work.
template <class Body>
void for_each_item(ThreadPool& pool, size_t count, size_t values, const Body& body) {
  constexpr size_t kValuesPerTask = 8192;  // less is done sooner than it is handed to another thread
  const size_t per_task = ceil_div(kValuesPerTask, values);
  pool.parallel_for(ceil_div(count, per_task), [&](size_t task, size_t thread) {
    for (size_t item = task * per_task; item < std::min(count, (task + 1) * per_task); ++item)
      body(item, thread);
  });
}

// What MatrixKernels::multiply gives.
struct alignas(64) TileSums : std::array<float, kChunkTokens * kTilePanels * kMaxLanes> {};

// Null unless the op is an activation function.
UnaryKernel activation_kernel(const RowKernels& kernels, const Op& op);
// Null unless the op combines two values of one shape, value by value.
PairwiseKernel pairwise_kernel(const RowKernels& kernels, const Op& op);

class Step {
 public:
  virtual ~Step() = default;

  virtual size_t scratch_bytes(size_t /*tokens*/) const { return 0; }
  virtual void run(const StepContext& context) const = 0;
};

// `nodes` is a step that fuse() gave, and starts with a linear.
std::unique_ptr<Step> make_linear_step(const StepSource& source, Segment nodes);
std::unique_ptr<Step> make_attention_step(const StepSource& source, Value node);
std::unique_ptr<Step> make_dense_attention_step(const StepSource& source, Value node);
std::unique_ptr<Step> make_conv_step(const StepSource& source, Value node);
std::unique_ptr<Step> make_delta_rule_step(const StepSource& source, Value node);
std::unique_ptr<Step> make_experts_step(const StepSource& source, Value node);
// For every other op.
std::unique_ptr<Step> make_row_step(const StepSource& source, Value node);

}  // namespace triga::cpu
