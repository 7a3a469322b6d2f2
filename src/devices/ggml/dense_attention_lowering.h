// A node whose rows all see each other as ggml's ops, one sequence at a time.
#pragma once

#include "devices/ggml/attention_forms.h"
#include "devices/ggml/lowering.h"

namespace triga::bridge {

class DenseAttentionLowering {
 public:
  DenseAttentionLowering(Lowering& segment, const Node& node);

  // {heads * head_dim, tokens}, or null if it is refused.
  ggml_tensor* lower();

 private:
  struct RowRange {
    size_t first = 0;
    size_t count = 0;
  };

  // Each gives {heads * head_dim, rows}.
  ggml_tensor* attend(RowRange rows);
  ggml_tensor* flash(RowRange rows, ggml_type kv_type);
  ggml_tensor* in_blocks(RowRange rows, ggml_type kv_type);
  ggml_tensor* as_rows(ggml_tensor* heads);

  // Each is {head_dim, rows, heads}.
  ggml_tensor* by_head(size_t input, RowRange rows);
  KvTensors keys_and_values(RowRange rows, ggml_type type);

  Lowering& segment_;
  const Node& node_;
  const op::DenseAttention& op_;
  AttentionForms forms_;
};

}  // namespace triga::bridge
