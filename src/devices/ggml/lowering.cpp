#include "devices/ggml/lowering.h"

#include <algorithm>
#include <utility>

#include "devices/ggml/attention_lowering.h"
#include "devices/ggml/dense_attention_lowering.h"
#include "devices/ggml/recurrent_lowering.h"

namespace triga::bridge {

bool Lowering::add(Value value, const NodeConstants& constants, const NodeStores& stores) {
  const Node& node = graph_[value];
  if (rows(node) == 0) return true;
  for (const Value input : node.inputs) {
    const bool lacks_bias =
        values_.contains(input.node) && !device_.facts().bias_for_host(graph_[input]).empty();
    if (lacks_bias) return false;
  }
  ggml_tensor* result = lower(node, constants, stores);
  if (result == nullptr) return false;
  if (result->view_src != nullptr) named(result->view_src, node.name);
  if (!accepts(named(result, node.name))) return false;
  values_[value.node] = result;
  // Linears that share an input stay neighbours, which back ends run side by side.
  if (std::holds_alternative<op::Linear>(node.op)) roots_.push_back(result);
  return true;
}

ggml_tensor* Lowering::keep(Value value) {
  if (rows(graph_[value]) == 0) return nullptr;
  ggml_tensor* tensor = values_.at(value.node);
  if (tensor->view_src != nullptr) tensor = tensor->view_src;  // from the same address, in another shape
  ggml_set_output(tensor);
  roots_.push_back(tensor);
  return tensor;
}

ggml_tensor* Lowering::lower(const Node& node, const NodeConstants& constants, const NodeStores& stores) {
  const std::vector<Value>& in = node.inputs;
  ggml_tensor* weight = constants.weights[0];
  ggml_tensor* vector = constants.vectors[0];
  if (const auto* embed = std::get_if<op::Embed>(&node.op)) {
    const Feed ids{embed->by_position ? Feed::kPositions : Feed::kTokenIds};
    return ggml_get_rows(context(), weight, feed(ids, GGML_TYPE_I32, shape_.tokens));
  }
  if (std::holds_alternative<op::Linear>(node.op)) {
    ggml_tensor* product = summed_in_f32(ggml_mul_mat(context(), weight, matrix(in[0])));
    if (vector == nullptr || device_.facts().only_multiplies) return product;
    return ggml_add(context(), named(product, node.name), vector);
  }
  if (const auto* norm = std::get_if<op::RmsNorm>(&node.op)) {
    ggml_tensor* x = norm->scale.size() == node.width ? matrix(in[0]) : split(in[0], norm->scale.size());
    return ggml_mul(context(), named(ggml_rms_norm(context(), x, norm->epsilon), node.name), vector);
  }
  if (std::holds_alternative<op::LayerNorm>(node.op)) return layer_norm(node, constants);
  if (std::holds_alternative<op::Rope>(node.op)) return rope(node, constants);
  if (std::holds_alternative<op::PagedAttention>(node.op)) {
    return AttentionLowering(*this, node, stores).lower();
  }
  if (std::holds_alternative<op::DenseAttention>(node.op)) return DenseAttentionLowering(*this, node).lower();
  if (node.state()) return RecurrentLowering(*this, node, constants, stores.state).lower();
  if (std::holds_alternative<op::MixExperts>(node.op)) return mix_experts(node, constants);
  if (std::holds_alternative<op::SwiGlu>(node.op)) {
    return ggml_swiglu_split(context(), matrix(in[0]), matrix(in[1]));
  }
  if (std::holds_alternative<op::GeGlu>(node.op))
    return ggml_geglu_split(context(), matrix(in[0]), matrix(in[1]));
  if (std::holds_alternative<op::Gelu>(node.op)) return ggml_gelu_erf(context(), matrix(in[0]));
  if (std::holds_alternative<op::GeluTanh>(node.op)) return ggml_gelu(context(), matrix(in[0]));
  if (std::holds_alternative<op::SigmoidGate>(node.op)) {
    return ggml_mul(context(), named(ggml_sigmoid(context(), matrix(in[0])), node.name), matrix(in[1]));
  }
  if (std::holds_alternative<op::Multiply>(node.op)) return ggml_mul(context(), matrix(in[0]), matrix(in[1]));
  if (const auto* scale = std::get_if<op::Scale>(&node.op))
    return ggml_scale(context(), matrix(in[0]), scale->factor);
  if (std::holds_alternative<op::Slice>(node.op)) return slice(node);
  if (std::holds_alternative<op::Concat>(node.op)) return concat(node);
  if (std::holds_alternative<op::MergeRows>(node.op)) return merge_rows(node);
  if (std::holds_alternative<op::Add>(node.op)) {
    // The later operand first: some back ends fuse an add only with a product that is its first source.
    const auto [earlier, later] = std::ranges::minmax(in, {}, &Value::node);
    return ggml_add(context(), matrix(later), matrix(earlier));
  }
  if (std::holds_alternative<op::SelectOutputs>(node.op)) {
    return ggml_get_rows(context(), matrix(in[0]), feed({Feed::kOutputRows}, GGML_TYPE_I32, shape_.outputs));
  }
  return nullptr;
}

ggml_tensor* Lowering::layer_norm(const Node& node, const NodeConstants& constants) {
  const float epsilon = std::get<op::LayerNorm>(node.op).epsilon;
  const auto own = [&](ggml_tensor* tensor) { return named(tensor, node.name); };
  ggml_tensor* x = matrix(node.inputs[0]);
  ggml_context* ops = context();
  ggml_tensor* normed = device_.facts().norm_cancels
                            ? ggml_rms_norm(ops, own(ggml_sub(ops, x, own(ggml_mean(ops, x)))), epsilon)
                            : ggml_norm(ops, x, epsilon);
  return ggml_add(ops, own(ggml_mul(ops, own(normed), constants.vectors[0])), constants.vectors[1]);
}

// ggml works out the angles itself. With a base of 1 they are position / divisor, whatever the scaling.
// Its own RoPE on several axes knows only a few ways to deal them out to the pairs. So each axis gets a pass,
// which turns the other axes' pairs by nothing.
ggml_tensor* Lowering::rope(const Node& node, const NodeConstants& constants) {
  const auto& op = std::get<op::Rope>(node.op);
  const Node& source = graph_[node.inputs[1]];
  const auto* angles = std::get_if<op::RopeAngles>(&source.op);
  if (angles == nullptr || op.head_dim % 2 != 0) return nullptr;
  ggml_tensor* x = split(node.inputs[0], op.head_dim);
  float magnitude = angles->magnitude;
  const auto turn = [&](const Feed& positions, ggml_tensor* divisors) {
    x = ggml_rope_ext(context(), x, feed(positions, GGML_TYPE_I32, shape_.tokens), divisors,
                      static_cast<int>(source.width),
                      op.interleaved ? GGML_ROPE_TYPE_NORMAL : GGML_ROPE_TYPE_NEOX,
                      /*n_ctx_orig=*/0, /*freq_base=*/1, /*freq_scale=*/1, /*ext_factor=*/0,
                      /*attn_factor=*/std::exchange(magnitude, 1.0F), /*beta_fast=*/0, /*beta_slow=*/0);
    return named(x, node.name);
  };
  if (angles->axes.empty()) return turn({Feed::kPositions}, constants.vectors[0]);
  if (!shape_.axes_differ) return turn({Feed::kAxisPositions, 0}, constants.vectors[0]);
  for (size_t axis = 0; axis < kPositionAxes; ++axis) {
    if (ggml_tensor* divisors = constants.vectors[1 + axis]) turn({Feed::kAxisPositions, axis}, divisors);
  }
  return x;
}

// The routing is on the device too, so the host never learns which experts were chosen. Shapes are {values,
// chosen, tokens}.
ggml_tensor* Lowering::mix_experts(const Node& node, const NodeConstants& constants) {
  const auto& op = std::get<op::MixExperts>(node.op);
  const size_t tokens = rows(node);
  const auto own = [&](ggml_tensor* tensor) { return named(tensor, node.name); };
  // Ranked by the scores themselves, as a softmax may make close ones equal.
  ggml_tensor* scores = matrix(node.inputs[1]);
  ggml_tensor* ids = ggml_argsort_top_k(context(), scores, static_cast<int>(op.chosen));
  own(ids->view_src);
  ggml_tensor* all = op.renormalise ? scores : own(ggml_soft_max(context(), scores));
  ggml_tensor* shares =
      own(ggml_get_rows(context(), ggml_reshape_3d(context(), all, 1, op.experts.size(), tokens), ids));
  if (op.renormalise) {
    shares = own(ggml_soft_max(context(), ggml_reshape_2d(context(), shares, op.chosen, tokens)));
    shares = ggml_reshape_3d(context(), shares, 1, op.chosen, tokens);
  }
  roots_.push_back(shares);  // in one piece, which back ends fuse

  const auto product = [&](ggml_tensor* experts, ggml_tensor* x) {
    return own(summed_in_f32(ggml_mul_mat_id(context(), experts, x, ids)));
  };
  const auto [gate, up, down] = constants.weights;
  ggml_tensor* x = split(node.inputs[0], node.width);
  ggml_tensor* inner = own(ggml_swiglu_split(context(), product(gate, x), product(up, x)));
  ggml_tensor* terms = own(ggml_mul(context(), product(down, inner), shares));
  ggml_tensor* sum = nullptr;
  for (size_t rank = 0; rank < op.chosen; ++rank) {
    ggml_tensor* term = ggml_view_2d(context(), terms, node.width, tokens, terms->nb[2], rank * terms->nb[1]);
    sum = sum == nullptr ? term : own(ggml_add(context(), sum, term));
  }
  return sum;
}

ggml_tensor* Lowering::slice(const Node& node) {
  const auto& op = std::get<op::Slice>(node.op);
  ggml_tensor* runs = split(node.inputs[0], op.period);
  return ggml_cont(context(), ggml_view_3d(context(), runs, op.count, runs->ne[1], runs->ne[2], runs->nb[1],
                                           runs->nb[2], op.first * sizeof(float)));
}

ggml_tensor* Lowering::concat(const Node& node) {
  std::vector<ggml_tensor*> parts(node.inputs.size());
  std::ranges::transform(node.inputs, parts.begin(), [&](Value part) { return matrix(part); });
  return parts.size() == 1 ? ggml_cont(context(), parts[0]) : join(parts, node, 0);
}

ggml_tensor* Lowering::merge_rows(const Node& node) {
  const auto& op = std::get<op::MergeRows>(node.op);
  ggml_tensor* x = matrix(node.inputs[0]);
  const auto gather = [&](size_t first, size_t count) {
    ggml_tensor* indices = feed({Feed::kMergedRows, first, count}, GGML_TYPE_I32, shape_.outputs * count);
    return named(ggml_get_rows(context(), x, indices), node.name);
  };
  if (!op.average) return gather(0, op.count);
  ggml_tensor* sum = gather(0, 1);
  for (size_t term = 1; term < op.count; ++term)
    sum = named(ggml_add(context(), sum, gather(term, 1)), node.name);
  return ggml_scale(context(), sum, 1 / static_cast<float>(op.count));
}

ggml_tensor* Lowering::feed(const Feed& what, ggml_type type, size_t size, size_t rows, size_t sequences) {
  ggml_tensor*& tensor = feeds_[what];
  if (tensor == nullptr) {
    tensor = ggml_new_tensor_4d(context(), type, size, rows, 1, sequences);
    ggml_set_input(tensor);
  }
  return tensor;
}

ggml_tensor* Lowering::tensor_of(Value value) {
  if (const auto found = values_.find(value.node); found != values_.end()) return found->second;
  const Node& node = graph_[value];
  return named(feed({Feed::kValue, value.node}, GGML_TYPE_F32, node.width, rows(node)), node.name);
}

ggml_tensor* Lowering::matrix(Value value) {
  ggml_tensor* tensor = tensor_of(value);
  const Node& node = graph_[value];
  if (static_cast<size_t>(tensor->ne[0]) == node.width && ggml_is_matrix(tensor)) return tensor;
  return ggml_reshape_2d(context(), tensor, node.width, rows(node));
}

ggml_tensor* Lowering::split(Value value, size_t size) {
  ggml_tensor* tensor = tensor_of(value);
  const Node& node = graph_[value];
  const auto is = [&](int axis, size_t length) { return static_cast<size_t>(tensor->ne[axis]) == length; };
  if (is(0, size) && is(1, node.width / size) && is(2, rows(node))) return tensor;
  return ggml_reshape_3d(context(), tensor, size, node.width / size, rows(node));
}

ggml_tensor* Lowering::aligned(ggml_tensor* view, const Node& node) {
  return is_aligned(view->view_offs) ? view : named(ggml_cont(context(), view), node.name);
}

// In halves, so that a row is copied a logarithmic number of times.
ggml_tensor* Lowering::join(std::span<ggml_tensor* const> results, const Node& node, int axis) {
  if (results.size() == 1) return results[0];
  ggml_tensor* first = join(results.first(results.size() / 2), node, axis);
  ggml_tensor* second = join(results.subspan(results.size() / 2), node, axis);
  return named(ggml_concat(context(), first, second, axis), node.name);
}

ggml_tensor* Lowering::by_head(Value value, size_t head_dim, const SequenceRun& run, const Node& node) {
  const size_t width = graph_[value].width;
  const size_t row_bytes = width * sizeof(float);
  ggml_tensor* rows =
      ggml_view_4d(context(), tensor_of(value), head_dim, width / head_dim, run.rows, run.sequences,
                   head_dim * sizeof(float), row_bytes, run.rows * row_bytes, run.first_row * row_bytes);
  return ggml_permute(context(), aligned(rows, node), 0, 2, 1, 3);
}

// Vulkan aborts if most of its kernels are given a view that starts between two of these.
bool Lowering::is_aligned(size_t offset) const {
  return offset % ggml_backend_buft_get_alignment(ggml_backend_dev_buffer_type(device_.handle())) == 0;
}

bool Lowering::accepts(const ggml_tensor* tensor) {
  if (tensor == nullptr || tensor->op == GGML_OP_NONE || accepted_.contains(tensor)) return true;
  for (const ggml_tensor* source : tensor->src) {
    if (source != tensor && !accepts(source)) return false;  // a cast lists itself
  }
  if (is_computed(tensor) && !ggml_backend_dev_supports_op(device_.handle(), tensor)) return false;
  accepted_.insert(tensor);
  return true;
}

}  // namespace triga::bridge
