#pragma once

#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "graph/graph.h"

namespace triga {

// Appends nodes to a graph, and checks their shapes; an error names the node. The CPU runs nodes in the
// order written and fuses only neighbours, so write together the linears that share an input.
class Builder {
 public:
  // While it lives, the names of new nodes start with its own and a dot.
  class [[nodiscard]] Scope {
   public:
    Scope(Builder& builder, std::string_view name);
    ~Scope() { builder_.prefix_.resize(outer_size_); }
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;

   private:
    Builder& builder_;
    size_t outer_size_;
  };

  Scope scope(std::string_view name) { return {*this, name}; }

  Value input(std::string_view name, size_t width, float blank = 0);
  Value embed(std::string_view name, op::Embed op);
  Value linear(std::string_view name, Value x, op::Linear op);
  Value rms_norm(std::string_view name, Value x, op::RmsNorm op);
  Value layer_norm(std::string_view name, Value x, op::LayerNorm op);
  Value rope_angles(std::string_view name, op::RopeAngles op);
  Value rope(std::string_view name, Value x, Value angles, op::Rope op);
  Value paged_attention(std::string_view name, Value q, Value k, Value v, op::PagedAttention op);
  Value dense_attention(std::string_view name, Value q, Value k, Value v, op::DenseAttention op);
  Value short_conv(std::string_view name, Value x, op::ShortConv op);
  Value delta_rule(std::string_view name, Value qkv, Value a, Value b, op::DeltaRule op);
  Value mix_experts(std::string_view name, Value x, Value scores, op::MixExperts op);
  Value swiglu(std::string_view name, Value gate, Value up);
  Value geglu(std::string_view name, Value gate, Value up);
  Value gelu(std::string_view name, Value x);
  Value gelu_tanh(std::string_view name, Value x);
  Value sigmoid_gate(std::string_view name, Value gate, Value x);
  Value multiply(std::string_view name, Value a, Value b);
  Value scale(std::string_view name, Value x, float factor);
  Value slice(std::string_view name, Value x, op::Slice op);
  Value concat(std::string_view name, std::vector<Value> parts);
  Value add(std::string_view name, Value a, Value b);
  Value select_outputs(std::string_view name, Value x);
  Value merge_rows(std::string_view name, Value x, op::MergeRows op);

  // `result` is the last node.
  Graph finish(Value result) &&;

 private:
  size_t width(Value value) const { return graph_[value].width; }
  void expect_width(std::string_view name, Value value, size_t expected) const;
  void expect_multiple(std::string_view name, std::string_view what, size_t size, size_t unit) const;
  void expect_weight(std::string_view name, const Weight& weight) const;
  Value pairwise(std::string_view name, Op op, Value a, Value b);
  Value append(std::string_view name, Op op, std::vector<Value> inputs, size_t result_width);

  Graph graph_;
  size_t kv_parts_ = 0;
  size_t state_parts_ = 0;
  std::string prefix_;
  std::unordered_set<std::string> names_;
};

}  // namespace triga
