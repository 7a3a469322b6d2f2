#include "devices/ggml/dense_attention_lowering.h"

#include <algorithm>

namespace triga::bridge {

DenseAttentionLowering::DenseAttentionLowering(Lowering& segment, const Node& node)
    : segment_(segment),
      node_(node),
      op_(std::get<op::DenseAttention>(node.op)),
      forms_{segment.arena_, node.name, op_.scale} {}

ggml_tensor* DenseAttentionLowering::lower() {
  std::vector<ggml_tensor*> results;
  for (const SequenceRun& run : segment_.shape_.runs) {
    for (size_t sequence = 0; sequence < run.sequences; ++sequence) {
      results.push_back(attend({run.first_row + sequence * run.rows, run.rows}));
      if (results.back() == nullptr) return nullptr;
    }
  }
  return segment_.join(results, node_);
}

ggml_tensor* DenseAttentionLowering::attend(RowRange rows) {
  // Flash attention is tuned for F16, and Hexagon's takes nothing wider.
  for (const ggml_type type : {GGML_TYPE_F16, GGML_TYPE_F32}) {
    if (ggml_tensor* result = flash(rows, type); segment_.accepts(result)) return result;
  }
  for (const ggml_type type : {GGML_TYPE_F32, GGML_TYPE_F16}) {
    if (ggml_tensor* result = in_blocks(rows, type); segment_.accepts(result)) return result;
  }
  return nullptr;
}

ggml_tensor* DenseAttentionLowering::flash(RowRange rows, ggml_type kv_type) {
  return as_rows(forms_.flash(by_head(0, rows), keys_and_values(rows, kv_type), nullptr));
}

// A block ends before the next begins, so that one takes over the memory of its scores.
ggml_tensor* DenseAttentionLowering::in_blocks(RowRange rows, ggml_type kv_type) {
  constexpr size_t kBlockRows = 128;
  const KvTensors kv = forms_.for_products(keys_and_values(rows, kv_type));
  std::vector<ggml_tensor*> blocks;
  for (size_t done = 0; done < rows.count; done += kBlockRows) {
    ggml_tensor* q = by_head(0, {rows.first + done, std::min(kBlockRows, rows.count - done)});
    blocks.push_back(as_rows(forms_.by_products(q, kv, nullptr)));
  }
  return segment_.join(blocks, node_);
}

ggml_tensor* DenseAttentionLowering::as_rows(ggml_tensor* heads) {
  return ggml_reshape_2d(segment_.context(), heads, node_.width, heads->ne[2]);
}

ggml_tensor* DenseAttentionLowering::by_head(size_t input, RowRange rows) {
  return segment_.by_head(node_.inputs[input], op_.head_dim,
                          {.sequences = 1, .first_row = rows.first, .rows = rows.count}, node_);
}

KvTensors DenseAttentionLowering::keys_and_values(RowRange rows, ggml_type type) {
  const auto packed = [&](size_t input) {
    ggml_tensor* heads = by_head(input, rows);
    return named(ggml_cast(segment_.context(), heads, type), node_.name);
  };
  return {packed(1), packed(2)};
}

}  // namespace triga::bridge
