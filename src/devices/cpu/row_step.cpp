// The ops whose result rows are independent of each other. A task is a run of rows.
#include <algorithm>
#include <cmath>

#include "base/arithmetic.h"
#include "devices/cpu/step.h"

namespace triga::cpu {
namespace {

// Computes one row.
struct RowEvaluator {
  const StepSource& source;
  const StepContext& context;
  const Node& node;
  size_t row;
  float* out;

  const RowKernels& kernels() const { return source.kernels.rows; }
  const float* input(size_t index) const { return context.values[node.inputs[index]].row(row); }

  void operator()(const op::Embed& op) const {
    source.weights[op.table].read_row(context.batch.token_ids[row], out);
  }

  void operator()(const op::RmsNorm& op) const {
    kernels().rms_norm(input(0), op.scale.data(), op.epsilon, out, node.width / op.scale.size(),
                       op.scale.size());
  }

  void operator()(const op::RopeAngles& op) const {
    const size_t pairs = op.frequencies.size();
    for (size_t i = 0; i < pairs; ++i) {
      const float angle = static_cast<float>(context.batch.positions[row]) * op.frequencies[i];
      out[i] = std::cos(angle) * op.magnitude;
      out[pairs + i] = std::sin(angle) * op.magnitude;
    }
  }

  void operator()(const op::Rope& op) const {
    const size_t pairs = source.graph[node.inputs[1]].width / 2;
    kernels().rope(input(0), input(1), pairs, op.interleaved, out, node.width / op.head_dim, op.head_dim);
  }

  void operator()(const op::SwiGlu&) const {
    kernels().swiglu({input(0), 0}, {input(1), 0}, {out, 0}, 1, node.width);
  }
  void operator()(const op::Add&) const {
    kernels().add({input(0), 0}, {input(1), 0}, {out, 0}, 1, node.width);
  }

  void operator()(const op::SelectOutputs&) const {
    std::copy_n(context.values[node.inputs[0]].row(context.batch.output_rows[row]), node.width, out);
  }

  void operator()(const op::Input&) const { TRIGA_CHECK(false); }
  void operator()(const op::Linear&) const { TRIGA_CHECK(false); }
  void operator()(const op::PagedAttention&) const { TRIGA_CHECK(false); }
};

class RowStep final : public Step {
 public:
  RowStep(const StepSource& source, Value node) : source_(source), node_(node) {}

  void run(const StepContext& context) const override {
    const Node& node = source_.graph[node_];
    const HostMatrix out = context.values[node_];
    const size_t per_task = ceil_div(kValuesPerTask, out.width);
    source_.pool.parallel_for(ceil_div(out.rows, per_task), [&](size_t task, size_t) {
      for (size_t row = task * per_task; row < std::min(out.rows, (task + 1) * per_task); ++row) {
        std::visit(RowEvaluator{source_, context, node, row, out.row(row)}, node.op);
      }
    });
  }

 private:
  StepSource source_;
  Value node_;
};

}  // namespace

std::unique_ptr<Step> make_row_step(const StepSource& source, Value node) {
  return std::make_unique<RowStep>(source, node);
}

}  // namespace triga::cpu
