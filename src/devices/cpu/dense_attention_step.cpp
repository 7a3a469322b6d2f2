// Two phases for each sequence: its keys and values are packed by head, then each task passes one head's by a
// run of queries.
#include <algorithm>

#include "base/arithmetic.h"
#include "devices/cpu/step.h"

namespace triga::cpu {
namespace {

// Whether the linear that made a value has weights so coarse that rounding it to bf16 costs little more.
bool comes_from_coarse_weights(const Graph& graph, Value value) {
  while (graph[value].weight() == nullptr && !graph[value].inputs.empty()) value = graph[value].inputs[0];
  const Weight* weight = graph[value].weight();
  return weight != nullptr && (weight->dtype == DType::kBF16 || is_quantized(weight->dtype));
}

class DenseAttentionStep final : public Step {
 public:
  DenseAttentionStep(const StepSource& source, Value node)
      : pool_(source.pool),
        node_(node),
        inputs_(source.graph[node].inputs),
        op_(std::get<op::DenseAttention>(source.graph[node].op)),
        kernels_(source.kernels.dense_attention(comes_from_coarse_weights(source.graph, inputs_[2]))),
        span_bytes_(kernels_.span_bytes(op_.head_dim)),
        thread_scratch_(round_up(kernels_.scratch_bytes(op_.head_dim), 128)) {}

  size_t scratch_bytes(size_t tokens) const override {
    return pool_.size() * thread_scratch_ + op_.heads * ceil_div(tokens, kDenseSpan) * span_bytes_;
  }

  void run(const StepContext& context) const override {
    for (const BatchSequence& sequence : context.batch.sequences) run(context, sequence);
  }

 private:
  void run(const StepContext& context, const BatchSequence& sequence) const {
    const HostMatrix q = context.values[inputs_[0]];
    const HostMatrix k = context.values[inputs_[1]];
    const HostMatrix v = context.values[inputs_[2]];
    const HostMatrix out = context.values[node_];
    const auto offset_of = [&](size_t row, size_t head) {
      return (sequence.first_row + row) * out.width + head * op_.head_dim;
    };

    const size_t spans = ceil_div(sequence.rows, kDenseSpan);
    std::byte* const packed = context.scratch + pool_.size() * thread_scratch_;  // [heads][spans]
    pool_.parallel_for(spans * op_.heads, [&](size_t task, size_t) {
      const size_t span = task / op_.heads;
      const size_t head = task % op_.heads;
      const size_t at = offset_of(span * kDenseSpan, head);
      kernels_.pack_span({k.data + at, k.width}, {v.data + at, v.width},
                         std::min(kDenseSpan, sequence.rows - span * kDenseSpan), op_.head_dim,
                         packed + (head * spans + span) * span_bytes_);
    });

    // Heads are outermost, so that a thread's keys and values stay in its cache from task to task.
    const size_t runs = ceil_div(sequence.rows, kDenseQueries);
    pool_.parallel_for(op_.heads * runs, [&](size_t task, size_t thread) {
      const size_t head = task / runs;
      const size_t row = task % runs * kDenseQueries;
      const size_t at = offset_of(row, head);
      kernels_.attend({packed + head * spans * span_bytes_, sequence.rows, op_.head_dim, op_.scale},
                      {q.data + at, q.width}, {out.data + at, out.width},
                      std::min(kDenseQueries, sequence.rows - row),
                      context.scratch + thread * thread_scratch_);
    });
  }

  ThreadPool& pool_;
  Value node_;
  const std::vector<Value>& inputs_;  // q, k, v
  const op::DenseAttention& op_;
  DenseKernels kernels_;
  size_t span_bytes_;
  size_t thread_scratch_;
};

}  // namespace

std::unique_ptr<Step> make_dense_attention_step(const StepSource& source, Value node) {
  return std::make_unique<DenseAttentionStep>(source, node);
}

}  // namespace triga::cpu
