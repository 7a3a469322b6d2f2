// The ops whose result rows are independent of each other. A task is a run of rows.
#include <algorithm>
#include <cmath>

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
  const float* selected_row() const {
    return context.values[node.inputs[0]].row(context.batch.output_rows[row]);
  }

  void operator()(const op::Embed& op) const {
    source.weights[op.table].read_row(context.batch.table_row(row, op), out);
  }

  void operator()(const op::RmsNorm& op) const {
    kernels().rms_norm(input(0), op.scale.data(), op.epsilon, out, node.width / op.scale.size(),
                       op.scale.size());
  }

  void operator()(const op::LayerNorm& op) const {
    kernels().layer_norm(input(0), op.scale.data(), op.bias.data(), op.epsilon, out, node.width);
  }

  void operator()(const op::RopeAngles& op) const {
    const size_t pairs = op.frequencies.size();
    for (size_t i = 0; i < pairs; ++i) {
      const float angle = static_cast<float>(context.batch.position(row, op, i)) * op.frequencies[i];
      out[i] = std::cos(angle) * op.magnitude;
      out[pairs + i] = std::sin(angle) * op.magnitude;
    }
  }

  void operator()(const op::Rope& op) const {
    const size_t pairs = source.graph[node.inputs[1]].width / 2;
    kernels().rope(input(0), input(1), pairs, op.interleaved, out, node.width / op.head_dim, op.head_dim);
  }

  void operator()(const op::Scale& op) const {
    kernels().scale({input(0), 0}, op.factor, {out, 0}, 1, node.width);
  }

  void operator()(const op::Slice& op) const {
    kernels().copy({input(0) + op.first, op.period}, {out, op.count}, node.width / op.count, op.count);
  }

  void operator()(const op::Concat&) const {
    float* next = out;
    for (size_t i = 0; i < node.inputs.size(); ++i)
      next = std::copy_n(input(i), source.graph[node.inputs[i]].width, next);
  }

  void operator()(const op::SelectOutputs&) const { std::copy_n(selected_row(), node.width, out); }

  void operator()(const op::MergeRows& op) const {
    const float* first = selected_row();
    std::copy_n(first, node.width, out);
    if (!op.average) return;
    for (size_t i = 1; i < op.count; ++i) kernels().add_scaled(first + i * node.width, 1, out, node.width);
    kernels().scale({out, 0}, 1 / static_cast<float>(op.count), {out, 0}, 1, node.width);
  }

  void operator()(const auto&) const {
    if (const UnaryKernel activate = activation_kernel(kernels(), node.op))
      return activate({input(0), 0}, {out, 0}, 1, node.width);
    const PairwiseKernel combine = pairwise_kernel(kernels(), node.op);
    TRIGA_CHECK(combine != nullptr);  // the other ops have steps of their own
    combine({input(0), 0}, {input(1), 0}, {out, 0}, 1, node.width);
  }
};

class RowStep final : public Step {
 public:
  RowStep(const StepSource& source, Value node) : source_(source), node_(node) {}

  void run(const StepContext& context) const override {
    const Node& node = source_.graph[node_];
    const HostMatrix out = context.values[node_];
    for_each_item(source_.pool, out.rows, out.width, [&](size_t row, size_t) {
      std::visit(RowEvaluator{source_, context, node, row, out.row(row)}, node.op);
    });
  }

 private:
  StepSource source_;
  Value node_;
};

}  // namespace

UnaryKernel activation_kernel(const RowKernels& kernels, const Op& op) {
  if (std::holds_alternative<op::Gelu>(op)) return kernels.gelu;
  if (std::holds_alternative<op::GeluTanh>(op)) return kernels.gelu_tanh;
  return nullptr;
}

PairwiseKernel pairwise_kernel(const RowKernels& kernels, const Op& op) {
  if (std::holds_alternative<op::Add>(op)) return kernels.add;
  if (std::holds_alternative<op::Multiply>(op)) return kernels.multiply;
  if (std::holds_alternative<op::SwiGlu>(op)) return kernels.swiglu;
  if (std::holds_alternative<op::GeGlu>(op)) return kernels.geglu;
  if (std::holds_alternative<op::SigmoidGate>(op)) return kernels.sigmoid_gate;
  return nullptr;
}

std::unique_ptr<Step> make_row_step(const StepSource& source, Value node) {
  return std::make_unique<RowStep>(source, node);
}

}  // namespace triga::cpu
