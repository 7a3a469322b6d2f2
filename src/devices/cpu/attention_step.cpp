// A task is one KV head for a run of one sequence's tokens. If that leaves threads idle, as few KV heads do
// in decode, it is only some of the query heads that share that head.
#include <algorithm>
#include <array>

#include "base/arithmetic.h"
#include "devices/cpu/kv_store.h"
#include "devices/cpu/step.h"

namespace triga::cpu {
namespace {

class AttentionStep final : public Step {
 public:
  AttentionStep(const StepSource& source, Value node)
      : table_(source.kernels),
        pool_(source.pool),
        node_(node),
        inputs_(source.graph[node].inputs),
        op_(std::get<op::PagedAttention>(source.graph[node].op)),
        group_(op_.heads / op_.kv_heads),

        run_tokens_(ceil_div(kRowsPerTask, group_)),
        thread_scratch_(round_up(table_.attention(DType::kF32)
                                     .scratch_bytes(run_tokens_ * group_, round_up(op_.head_dim, kMaxLanes)),
                                 128)) {}

  size_t scratch_bytes(size_t) const override { return pool_.size() * thread_scratch_; }

  void run(const StepContext& context) const override {
    const AttentionKernels kernels = table_.attention(context.values.kv(op_).format().dtype);
    size_t runs = 0;
    for (const BatchSequence& sequence : context.batch.sequences)
      runs += ceil_div(sequence.rows, run_tokens_);
    const size_t tasks = op_.kv_heads * runs;
    if (tasks == 0) return;
    const size_t shares = std::clamp<size_t>(pool_.size() / tasks, 1, group_);
    // Heads are outermost, so that the threads' shares of a long prompt cost the same.
    const auto task_at = [&](size_t index) { return find_task(context, index / runs, index % runs); };

    // A task reads what its sequence's earlier tasks store. With one task each, as in decode, none waits.
    const bool independent = runs == context.batch.sequences.size() && shares == 1;
    if (!independent)
      pool_.parallel_for(tasks, [&](size_t index, size_t) { store(context, kernels, task_at(index)); });
    pool_.parallel_for(tasks * shares, [&](size_t index, size_t thread) {
      const Task task = task_at(index / shares);
      if (independent) store(context, kernels, task);
      const size_t share = index % shares;
      attend(context, kernels, task, group_ * share / shares, group_ * (share + 1) / shares, thread);
    });
  }

 private:
  static constexpr size_t kRowsPerTask = 48;  // query rows that reuse a span of keys while it is in cache

  struct Task {
    const BatchSequence* sequence;
    KvHead kv;
    size_t kv_head;
    size_t first_row;
    size_t first_slot;
    size_t tokens;
  };

  Task find_task(const StepContext& context, size_t kv_head, size_t run) const {
    const BatchSequence* sequence = context.batch.sequences.data();
    for (; run * run_tokens_ >= sequence->rows; ++sequence) run -= ceil_div(sequence->rows, run_tokens_);
    const size_t skipped = run * run_tokens_;
    return {sequence,
            find_kv_head(context.values.kv(op_), op_, kv_head, sequence->blocks_for(op_)),
            kv_head,
            sequence->first_row + skipped,
            sequence->cached + skipped,
            std::min(run_tokens_, sequence->rows - skipped)};
  }

  void store(const StepContext& context, const AttentionKernels& kernels, const Task& task) const {
    const HostMatrix k = context.values[inputs_[1]];
    const HostMatrix v = context.values[inputs_[2]];
    const size_t at = task.first_row * k.width + task.kv_head * op_.head_dim;
    kernels.store(task.kv, task.first_slot, task.tokens, k.data + at, v.data + at, k.width);
  }

  void attend(const StepContext& context, const AttentionKernels& kernels, const Task& task,
              size_t first_head, size_t end_head, size_t thread) const {
    const HostMatrix q = context.values[inputs_[0]];
    const size_t at = task.first_row * q.width + (task.kv_head * group_ + first_head) * op_.head_dim;
    std::array<SeenSlots, kRowsPerTask> seen;
    for (size_t t = 0; t < task.tokens; ++t) {
      const SlotRange slots = task.sequence->seen(op_, task.first_slot + t);
      seen[t] = {slots.begin, slots.end};
    }
    float* const out = context.values[node_].data + at;
    const Queries queries{q.data + at, out,         q.width,  end_head - first_head,
                          task.tokens, seen.data(), op_.scale};
    kernels.attend(task.kv, queries, context.scratch + thread * thread_scratch_);
  }

  const KernelTable& table_;
  ThreadPool& pool_;
  Value node_;
  const std::vector<Value>& inputs_;  // q, k, v
  const op::PagedAttention& op_;
  size_t group_;  // query heads for each KV head

  size_t run_tokens_;
  size_t thread_scratch_;
};

}  // namespace

std::unique_ptr<Step> make_attention_step(const StepSource& source, Value node) {
  return std::make_unique<AttentionStep>(source, node);
}

}  // namespace triga::cpu
