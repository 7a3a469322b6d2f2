// One attention node as ggml's ops: it stores the new keys and values, and then attends for each group of
// sequences in the quickest way that the device takes.
#pragma once

#include "devices/ggml/attention_forms.h"
#include "devices/ggml/lowering.h"

namespace triga::bridge {

class AttentionLowering {
 public:
  AttentionLowering(Lowering& segment, const Node& node, const NodeStores& stores);

  // {heads * head_dim, tokens}, or null if it is refused.
  ggml_tensor* lower();

 private:
  ggml_context* context() { return segment_.context(); }
  ggml_tensor* own(ggml_tensor* tensor) const { return named(tensor, node_.name); }

  ggml_tensor* reach(ggml_tensor* pool);
  ggml_tensor* store(ggml_tensor* reached, Value rows);
  ggml_tensor* attend(size_t group_index);

  // Each is {head_dim, span, heads, sequences}.
  ggml_tensor* in_place(ggml_tensor* pool, const SequenceGroup& group);
  ggml_tensor* gathered(ggml_tensor* reached, size_t group_index, ggml_type type);

  Lowering& segment_;
  const Node& node_;
  const op::PagedAttention& op_;
  AttentionForms forms_;
  KvTensors pool_;
  size_t layout_index_;
  const AttentionLayout& layout_;
  KvTensors reached_;  // the part of the pool that slots are counted in
};

}  // namespace triga::bridge
