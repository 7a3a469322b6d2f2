#include "graph/builder.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace triga {

Builder::Scope::Scope(Builder& builder, std::string_view name)
    : builder_(builder), outer_size_(builder.prefix_.size()) {
  builder.prefix_.append(name).push_back('.');
}

Value Builder::input(std::string_view name, size_t width, float blank) {
  TRIGA_CHECK(graph_.body().size() == 0);
  return append(name, op::Input{blank}, {}, width);
}

Value Builder::embed(std::string_view name, op::Embed op) {
  expect_weight(name, op.table);
  const size_t columns = op.table.columns();
  return append(name, std::move(op), {}, columns);
}

Value Builder::linear(std::string_view name, Value x, op::Linear op) {
  expect_weight(name, op.weight);
  expect_width(name, x, op.weight.columns());
  const size_t rows = op.weight.rows();
  if (!op.bias.empty() && op.bias.size() != rows) {
    fail(ErrorKind::kInvalidArgument, "{}{}: the bias has {} values, and the weight {} rows", prefix_, name,
         op.bias.size(), rows);
  }
  return append(name, std::move(op), {x}, rows);
}

Value Builder::rms_norm(std::string_view name, Value x, op::RmsNorm op) {
  expect_multiple(name, "the input's width", width(x), op.scale.size());
  return append(name, std::move(op), {x}, width(x));
}

Value Builder::layer_norm(std::string_view name, Value x, op::LayerNorm op) {
  expect_width(name, x, op.scale.size());
  expect_width(name, x, op.bias.size());
  return append(name, std::move(op), {x}, width(x));
}

Value Builder::rope_angles(std::string_view name, op::RopeAngles op) {
  TRIGA_CHECK(op.axes.empty() ||
              (op.axes.size() == op.frequencies.size() && std::ranges::max(op.axes) < kPositionAxes));
  const size_t rotary_dim = 2 * op.frequencies.size();
  return append(name, std::move(op), {}, rotary_dim);
}

Value Builder::rope(std::string_view name, Value x, Value angles, op::Rope op) {
  expect_multiple(name, "the input's width", width(x), op.head_dim);
  expect_multiple(name, "the number of values to turn", width(angles), 2);
  if (width(angles) > op.head_dim) {
    fail(ErrorKind::kInvalidArgument, "{}{}: cannot turn {} values of a head of {}", prefix_, name,
         width(angles), op.head_dim);
  }
  return append(name, op, {x, angles}, width(x));
}

Value Builder::paged_attention(std::string_view name, Value q, Value k, Value v, op::PagedAttention op) {
  TRIGA_CHECK(graph_[q].rows == Rows::kTokens);
  expect_multiple(name, "the number of heads", op.heads, op.kv_heads);
  expect_width(name, q, op.heads * op.head_dim);
  expect_width(name, k, op.kv_heads * op.head_dim);
  expect_width(name, v, op.kv_heads * op.head_dim);
  op.part = kv_parts_++;
  return append(name, op, {q, k, v}, width(q));
}

Value Builder::dense_attention(std::string_view name, Value q, Value k, Value v, op::DenseAttention op) {
  TRIGA_CHECK(graph_[q].rows == Rows::kTokens);
  for (const Value input : {q, k, v}) expect_width(name, input, op.heads * op.head_dim);
  return append(name, op, {q, k, v}, width(q));
}

Value Builder::short_conv(std::string_view name, Value x, op::ShortConv op) {
  TRIGA_CHECK(graph_[x].rows == Rows::kTokens);
  if (op.taps < 2)
    fail(ErrorKind::kInvalidArgument, "{}{}: needs 2 taps or more, and has {}", prefix_, name, op.taps);
  expect_multiple(name, "the number of weights", op.weights.size(), op.taps);
  expect_width(name, x, op.weights.size() / op.taps);
  if (!op.bias.empty()) expect_width(name, x, op.bias.size());
  op.part = state_parts_++;
  return append(name, std::move(op), {x}, width(x));
}

Value Builder::delta_rule(std::string_view name, Value qkv, Value a, Value b, op::DeltaRule op) {
  TRIGA_CHECK(graph_[qkv].rows == Rows::kTokens);
  TRIGA_CHECK(op.decay_rate.size() == op.value_heads && op.decay_bias.size() == op.value_heads);
  expect_multiple(name, "the number of value heads", op.value_heads, op.key_heads);
  const size_t values = op.value_heads * op.value_dim;
  expect_width(name, qkv, 2 * op.key_heads * op.key_dim + values);
  expect_width(name, a, op.value_heads);
  expect_width(name, b, op.value_heads);
  op.part = state_parts_++;
  return append(name, std::move(op), {qkv, a, b}, values);
}

Value Builder::mix_experts(std::string_view name, Value x, Value scores, op::MixExperts op) {
  if (op.chosen == 0 || op.chosen > op.experts.size()) {
    fail(ErrorKind::kInvalidArgument, "{}{}: cannot choose {} of {} experts", prefix_, name, op.chosen,
         op.experts.size());
  }
  expect_width(name, scores, op.experts.size());
  using Expert = op::MixExperts::Expert;
  const Shape inward{op.inner(), width(x)};
  for (const auto& [matrix, shape] :
       {std::pair{&Expert::gate, inward}, {&Expert::up, inward}, {&Expert::down, {width(x), op.inner()}}}) {
    const DType dtype = (op.experts[0].*matrix).dtype;
    for (const Expert& expert : op.experts) {
      const Weight& weight = expert.*matrix;
      expect_weight(name, weight);
      if (weight.stored.shape == shape && weight.dtype == dtype) continue;
      fail(ErrorKind::kInvalidArgument, "{}{}: {} is {} of {}, and each expert's must be {} of {}", prefix_,
           name, quote(weight.stored.name), describe(weight.stored.shape), triga::name(weight.dtype),
           describe(shape), triga::name(dtype));
    }
  }
  return append(name, std::move(op), {x, scores}, width(x));
}

Value Builder::swiglu(std::string_view name, Value gate, Value up) {
  return pairwise(name, op::SwiGlu{}, gate, up);
}

Value Builder::geglu(std::string_view name, Value gate, Value up) {
  return pairwise(name, op::GeGlu{}, gate, up);
}

Value Builder::gelu(std::string_view name, Value x) { return append(name, op::Gelu{}, {x}, width(x)); }

Value Builder::gelu_tanh(std::string_view name, Value x) {
  return append(name, op::GeluTanh{}, {x}, width(x));
}

Value Builder::sigmoid_gate(std::string_view name, Value gate, Value x) {
  return pairwise(name, op::SigmoidGate{}, gate, x);
}

Value Builder::multiply(std::string_view name, Value a, Value b) {
  return pairwise(name, op::Multiply{}, a, b);
}

Value Builder::scale(std::string_view name, Value x, float factor) {
  return append(name, op::Scale{factor}, {x}, width(x));
}

Value Builder::slice(std::string_view name, Value x, op::Slice op) {
  TRIGA_CHECK(op.first + op.count <= op.period);
  expect_multiple(name, "the input's width", width(x), op.period);
  return append(name, op, {x}, width(x) / op.period * op.count);
}

Value Builder::concat(std::string_view name, std::vector<Value> parts) {
  size_t total = 0;
  for (const Value part : parts) total += width(part);
  return append(name, op::Concat{}, std::move(parts), total);
}

Value Builder::add(std::string_view name, Value a, Value b) { return pairwise(name, op::Add{}, a, b); }

Value Builder::select_outputs(std::string_view name, Value x) {
  TRIGA_CHECK(graph_[x].rows == Rows::kTokens);
  const Value selected = append(name, op::SelectOutputs{}, {x}, width(x));
  graph_.nodes.back().rows = Rows::kOutputs;
  return selected;
}

Value Builder::merge_rows(std::string_view name, Value x, op::MergeRows op) {
  TRIGA_CHECK(graph_[x].rows == Rows::kTokens && op.count != 0);
  const Value merged = append(name, op, {x}, width(x) * (op.average ? 1 : op.count));
  graph_.nodes.back().rows = Rows::kOutputs;
  return merged;
}

Graph Builder::finish(Value result) && {
  TRIGA_CHECK(result == graph_.result());
  return std::move(graph_);
}

void Builder::expect_width(std::string_view name, Value value, size_t expected) const {
  if (width(value) != expected) {
    fail(ErrorKind::kInvalidArgument, "{}{}: needs a width of {}, and {} has {}", prefix_, name, expected,
         graph_[value].name, width(value));
  }
}

void Builder::expect_multiple(std::string_view name, std::string_view what, size_t size, size_t unit) const {
  if (unit == 0 || size % unit != 0) {
    fail(ErrorKind::kInvalidArgument, "{}{}: {} is {}, which is no multiple of {}", prefix_, name, what, size,
         unit);
  }
}

void Builder::expect_weight(std::string_view name, const Weight& weight) const {
  TRIGA_CHECK(weight.stored.shape.size() == 2);
  expect_multiple(name, "the length of a weight's row", weight.columns(), info(weight.dtype).block_values);
}

Value Builder::pairwise(std::string_view name, Op op, Value a, Value b) {
  expect_width(name, b, width(a));
  return append(name, std::move(op), {a, b}, width(a));
}

Value Builder::append(std::string_view name, Op op, std::vector<Value> inputs, size_t result_width) {
  Node node{prefix_ + std::string(name), std::move(op), std::move(inputs)};
  if (result_width == 0) fail(ErrorKind::kInvalidArgument, "{}: the result has a width of 0", node.name);
  const bool name_is_new = names_.insert(node.name).second;
  TRIGA_CHECK(name_is_new);
  node.width = result_width;
  if (!node.inputs.empty()) node.rows = graph_[node.inputs[0]].rows;
  for (const Value input : node.inputs) {
    TRIGA_CHECK(graph_[input].rows == node.rows);
    graph_.nodes[input.node].readers.push_back(graph_.nodes.size());
  }
  graph_.nodes.push_back(std::move(node));
  return graph_.result();
}

}  // namespace triga
