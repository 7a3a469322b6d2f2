#include "devices/ggml/lowering.h"

#include <algorithm>

#include "devices/ggml/attention_lowering.h"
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
  if (std::holds_alternative<op::Rope>(node.op)) return rope(node, vector);
  if (const auto* attention = std::get_if<op::PagedAttention>(&node.op)) {
    return attention->memory_slots != 0 ? nullptr : AttentionLowering(*this, node, stores).lower();
  }
  if (node.state()) return RecurrentLowering(*this, node, constants, stores.state).lower();
  if (std::holds_alternative<op::MixExperts>(node.op)) return mix_experts(node, constants);
  if (std::holds_alternative<op::SwiGlu>(node.op)) {
    return ggml_swiglu_split(context(), matrix(in[0]), matrix(in[1]));
  }
  if (std::holds_alternative<op::GeGlu>(node.op))
    return ggml_geglu_split(context(), matrix(in[0]), matrix(in[1]));
  if (std::holds_alternative<op::SigmoidGate>(node.op)) {
    return ggml_mul(context(), named(ggml_sigmoid(context(), matrix(in[0])), node.name), matrix(in[1]));
  }
  if (std::holds_alternative<op::Multiply>(node.op)) return ggml_mul(context(), matrix(in[0]), matrix(in[1]));
  if (const auto* scale = std::get_if<op::Scale>(&node.op))
    return ggml_scale(context(), matrix(in[0]), scale->factor);
  if (std::holds_alternative<op::Slice>(node.op)) return slice(node);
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

// ggml works out the angles itself. With a base of 1 they are position / divisor, whatever the scaling.
ggml_tensor* Lowering::rope(const Node& node, ggml_tensor* divisors) {
  const auto& op = std::get<op::Rope>(node.op);
  const Node& source = graph_[node.inputs[1]];
  const auto* angles = std::get_if<op::RopeAngles>(&source.op);
  if (angles == nullptr || !angles->axes.empty() || op.head_dim % 2 != 0) return nullptr;
  return ggml_rope_ext(
      context(), split(node.inputs[0], op.head_dim), feed({Feed::kPositions}, GGML_TYPE_I32, shape_.tokens),
      divisors, static_cast<int>(source.width), op.interleaved ? GGML_ROPE_TYPE_NORMAL : GGML_ROPE_TYPE_NEOX,
      /*n_ctx_orig=*/0, /*freq_base=*/1, /*freq_scale=*/1, /*ext_factor=*/0,
      /*attn_factor=*/angles->magnitude, /*beta_fast=*/0, /*beta_slow=*/0);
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
ggml_tensor* Lowering::join(std::span<ggml_tensor* const> results, const Node& node) {
  if (results.size() == 1) return results[0];
  ggml_tensor* first = join(results.first(results.size() / 2), node);
  ggml_tensor* second = join(results.subspan(results.size() / 2), node);
  return named(ggml_concat(context(), first, second, 1), node.name);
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
