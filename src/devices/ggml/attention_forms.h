// The two ways to attend in ggml's ops, for any node that does.
#pragma once

#include <string_view>

#include "devices/ggml/kv_pool.h"

namespace triga::bridge {

// q, keys and values are {head_dim, rows or columns, heads, sequences}, and a result is {head_dim, heads,
// rows, sequences}. With a null mask, every row sees every column.
struct AttentionForms {
  TensorArena& arena;
  std::string_view name;
  float scale = 1;

  ggml_tensor* flash(ggml_tensor* q, const KvTensors& kv, ggml_tensor* mask) const;

  // It holds the scores of all of q's rows at once. `kv` is from for_products().
  ggml_tensor* by_products(ggml_tensor* q, const KvTensors& kv, ggml_tensor* mask) const;
  KvTensors for_products(const KvTensors& kv) const;
};

}  // namespace triga::bridge
