#include "devices/gpu/fusion.h"

#include <algorithm>

#include "devices/gpu/weights.h"

namespace triga::gpu {
namespace {

class Matcher {
 public:
  // The step is to start at `begin`. It may look at the nodes of `scope`.
  Matcher(const Graph& graph, size_t begin, Segment scope) : graph_(graph), begin_(begin), scope_(scope) {}

  Step step() const {
    for (const auto match : {&Matcher::projection, &Matcher::attention, &Matcher::norm, &Matcher::convolution,
                             &Matcher::mixture}) {
      if (const auto step = (this->*match)()) return *step;
    }
    return {{begin_, begin_ + 1}};
  }

 private:
  template <class Op>
  const Op* as(size_t node) const {
    return begin_ <= node && node < scope_.end ? std::get_if<Op>(&graph_.nodes[node].op) : nullptr;
  }

  bool has_one_reader(Value value) const { return graph_[value].readers.size() == 1; }

  Combination combination_at(size_t node) const {
    return node < scope_.end ? combination_of(graph_.nodes[node].op) : Combination::kFirst;
  }

  // If the next node is such a combination, and alone reads `value`: its other input.
  std::optional<Value> partner(Value value, Combination how) const {
    if (how == Combination::kFirst || combination_at(value.node + 1) != how || !has_one_reader(value))
      return std::nullopt;
    const std::vector<Value>& inputs = graph_.nodes[value.node + 1].inputs;
    if (inputs[1] == value) return inputs[0];
    const bool commutes = how == Combination::kAdd || how == Combination::kMultiply;
    return commutes && inputs[0] == value ? std::optional(inputs[1]) : std::nullopt;
  }

  // Whether the nodes from `first` on are x + experts(norm(x), router(norm(x))).
  bool is_routed_layer(size_t first) const {
    if (!scope_.contains(first) || !scope_.contains(first + 3)) return false;
    const Node& node = graph_.nodes[first];
    const auto* norm = std::get_if<op::RmsNorm>(&node.op);
    return norm != nullptr && norm->scale.size() == node.width &&
           node.readers == std::vector{first + 1, first + 2} &&
           std::holds_alternative<op::Linear>(graph_.nodes[first + 1].op) &&
           as<op::MixExperts>(first + 2) != nullptr && graph_.nodes[first + 2].inputs[0].node == first &&
           partner({first + 2}, Combination::kAdd) == node.inputs[0];
  }

  Segment linears_from(size_t first) const {
    size_t end = first;
    for (; end - first < MatrixStack::kMost && as<op::Linear>(end) != nullptr; ++end) {
      if (graph_.nodes[end].inputs != graph_.nodes[first].inputs ||
          !std::ranges::equal(column_order(as<op::Linear>(end)->weight),
                              column_order(as<op::Linear>(first)->weight)))
        break;
    }
    return {first, end};
  }

  std::optional<Step> projection() const {
    const Node& first = graph_.nodes[begin_];
    const std::optional<NormShape> norm = norm_of(first.op);
    const Segment linears = linears_from(norm ? begin_ + 1 : begin_);
    if (linears.size() == 0) return std::nullopt;
    Projection found{first.inputs[0], std::nullopt, linears};
    if (norm) {
      if (norm->size != first.width || (first.readers.size() != linears.size() && !is_routed_layer(begin_)) ||
          graph_.nodes[linears.begin].inputs[0].node != begin_)
        return std::nullopt;
      found.norm = Value{begin_};
    }

    const Value a{linears.begin};
    const Value b{linears.end - 1};
    if (linears.size() == 2) {
      found.gating = combination_at(linears.end);
      found.gated = has_one_reader(a) && partner(b, found.gating) == a &&
                    form_of(*graph_[a].weight()) == form_of(*graph_[b].weight());
    } else if (linears.size() == 1) {
      found.residual = partner(a, Combination::kAdd);
      if (scope_.contains(linears.end) && graph_[a].readers == std::vector{linears.end})
        found.activation = activation_of(graph_.nodes[linears.end].op);
    }
    return Step{{begin_, linears.end + (found.has_ending() ? 1 : 0)}, found};
  }

  std::optional<Step> norm() const {
    if (!norm_of(graph_.nodes[begin_].op)) return std::nullopt;
    const Combination ending = combination_at(begin_ + 1);
    const std::optional<Value> other = partner({begin_}, ending);
    return other ? Step{{begin_, begin_ + 2}, Norm{ending, other}} : Step{{begin_, begin_ + 1}, Norm{}};
  }

  std::optional<Step> convolution() const {
    const Node& first = graph_.nodes[begin_];
    const bool multiplies = as<op::Multiply>(begin_) != nullptr && first.readers == std::vector{begin_ + 1};
    const Value node{multiplies ? begin_ + 1 : begin_};
    if (as<op::ShortConv>(node.node) == nullptr) return std::nullopt;
    const Convolution found{node, first.inputs[0], multiplies ? std::optional(first.inputs[1]) : std::nullopt,
                            partner(node, Combination::kMultiply)};
    return Step{{begin_, node.node + (found.after ? 2 : 1)}, found};
  }

  std::optional<Step> mixture() const {
    if (as<op::MixExperts>(begin_) == nullptr) return std::nullopt;
    const Mixture found{partner({begin_}, Combination::kAdd), begin_ >= 2 && is_routed_layer(begin_ - 2)};
    return Step{{begin_, begin_ + (found.residual ? 2 : 1)}, found};
  }

  std::optional<Step> attention() const {
    size_t last = begin_;
    while (as<op::RmsNorm>(last) != nullptr || as<op::Rope>(last) != nullptr) ++last;
    const auto op = scope_.contains(last) ? attention_of(graph_.nodes[last].op) : std::nullopt;
    if (!op) return std::nullopt;
    Attention found;
    size_t taken = 0;
    for (size_t kind = 0; kind < found.heads.size(); ++kind) {
      Attention::Heads& heads = found.heads[kind];
      heads.input = graph_.nodes[last].inputs[kind];
      const auto take = [&](std::optional<Value>& slot) {
        if (!has_one_reader(heads.input)) return;
        slot = std::exchange(heads.input, graph_[heads.input].inputs[0]);
        ++taken;
      };
      if (const auto* rope = as<op::Rope>(heads.input.node);
          rope != nullptr && rope->head_dim == op->head_dim)
        take(heads.rope);
      if (const auto* norm = as<op::RmsNorm>(heads.input.node);
          norm != nullptr && norm->scale.size() == op->head_dim)
        take(heads.norm);
    }
    if (begin_ + taken != last) return std::nullopt;
    return Step{{begin_, last + 1}, found};
  }

  const Graph& graph_;
  size_t begin_;
  Segment scope_;
};

}  // namespace

Combination combination_of(const Op& op) {
  if (std::holds_alternative<op::Add>(op)) return Combination::kAdd;
  if (std::holds_alternative<op::Multiply>(op)) return Combination::kMultiply;
  if (std::holds_alternative<op::SwiGlu>(op)) return Combination::kSwiGlu;
  if (std::holds_alternative<op::GeGlu>(op)) return Combination::kGeGlu;
  if (std::holds_alternative<op::SigmoidGate>(op)) return Combination::kSigmoidGate;
  return Combination::kFirst;
}

Activation activation_of(const Op& op) {
  if (std::holds_alternative<op::Gelu>(op)) return Activation::kGelu;
  if (std::holds_alternative<op::GeluTanh>(op)) return Activation::kGeluTanh;
  return Activation::kNone;
}

std::optional<NormShape> norm_of(const Op& op) {
  if (const auto* norm = std::get_if<op::RmsNorm>(&op)) return NormShape{norm->scale.size(), norm->epsilon};
  if (const auto* norm = std::get_if<op::LayerNorm>(&op)) return NormShape{norm->scale.size(), norm->epsilon};
  return std::nullopt;
}

std::optional<op::PagedAttention> attention_of(const Op& op) {
  if (const auto* paged = std::get_if<op::PagedAttention>(&op)) return *paged;
  if (const auto* dense = std::get_if<op::DenseAttention>(&op))
    return op::PagedAttention{dense->heads, dense->heads, dense->head_dim, 0, dense->scale};
  return std::nullopt;
}

std::vector<Step> fuse(const Graph& graph, Segment segment, bool enabled) {
  std::vector<Step> steps;
  for (size_t begin = segment.begin; begin < segment.end; begin = steps.back().nodes.end)
    steps.push_back(Matcher(graph, begin, enabled ? segment : Segment{begin, begin + 1}).step());
  return steps;
}

}  // namespace triga::gpu
