#include "placement/verify/oracle.h"

#include <algorithm>
#include <utility>

#include "base/arithmetic.h"
#include "devices/reference/reference_device.h"
#include "graph/builder.h"
#include "placement/verify/segment_runner.h"

namespace triga::verify {
namespace {

// Whole heads, so that a sampled query or key can still be normed and turned.
constexpr size_t kRunRows = 128;
constexpr size_t kRunsPerPulse = 64;

}  // namespace

op::Linear slice(const op::Linear& linear, size_t first, size_t count) {
  op::Linear part{linear.weight};
  Tensor& stored = part.weight.stored;
  stored.bytes = stored.bytes.subspan(first * stored.row_bytes(), count * stored.row_bytes());
  stored.shape[0] = count;
  if (!linear.bias.empty()) part.bias.assign(linear.bias.data() + first, linear.bias.data() + first + count);
  return part;
}

Oracle::Oracle(KvFormat kv_format, size_t threads, size_t max_weights, std::function<void()> pulse)
    : kv_format_(kv_format),
      max_weights_(max_weights),
      pulse_(std::move(pulse)),
      reference_(make_reference_device()),
      pool_(threads) {}

void Oracle::for_sampled_rows(const Weight& weight, const std::function<void(size_t, size_t)>& body) {
  const size_t runs = ceil_div(weight.rows(), kRunRows);
  // At least the two ends, where tiles are ragged.
  const size_t taken = std::min(runs, std::max<size_t>(max_weights_ / (kRunRows * weight.columns()), 2));
  for (size_t done = 0; done < taken; done += kRunsPerPulse) {
    if (done != 0) pulse_();
    pool_.parallel_for(std::min(kRunsPerPulse, taken - done), [&](size_t task, size_t) {
      const size_t first = (done + task) * (runs - 1) / std::max<size_t>(taken - 1, 1) * kRunRows;
      body(first, std::min(kRunRows, weight.rows() - first));
    });
  }
}

Matrix Oracle::evaluate(const Graph& graph, Value value, const Activations& activations) {
  const StepBatch step(activations, activations.every_token(), kv_format_.block_tokens);
  const auto run = [&](const Graph& of, Value node, const Activations& inputs) {
    SegmentRunner runner(*reference_, of, {node.node, node.node + 1}, kv_format_);
    return std::move(runner.run(inputs, step)->at(node.node));
  };
  const Node& node = graph[value];
  const auto* linear = std::get_if<op::Linear>(&node.op);
  if (linear == nullptr) return run(graph, value, activations);

  Matrix result(activations.tokens(), node.width);
  const Activations input{
      activations.lengths, activations.token_ids, {activations.values[node.inputs[0].node]}};
  for_sampled_rows(linear->weight, [&](size_t first, size_t count) {
    Builder builder;
    const Value x = builder.input("x", linear->weight.columns());
    const Value product = builder.linear("product", x, slice(*linear, first, count));
    const Matrix part = run(std::move(builder).finish(product), product, input);
    for (size_t token = 0; token < part.rows(); ++token)
      std::ranges::copy(part.row(token), &result.row(token)[first]);
  });
  return result;
}

}  // namespace triga::verify
